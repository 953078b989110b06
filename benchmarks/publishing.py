"""Publishing to MySQL, beside the usual batches of inserts."""

from benchmarks import workload
from benchmarks.measure import ebbline, show, timed
from platform_assets.project import Project
from resources.settings.load import checked_settings
from resources.warehouse.schema import DIMENSIONS, MEASURES
from resources.warehouse.warehouse import Warehouse
from tests.services.mysql import MySQL

_SUMS = "select count(*), sum(cohort_users), sum(retained_users) from churn"


def publishing(scratch):
    """Both write the same day into an empty star schema."""
    built, day = workload.sixty_days(), workload.day(59)
    ebbline(built, "run", "--only", "churn", "--from", day)
    mysql = MySQL(scratch / "mysql")
    mysql.server.start()
    try:
        warehouses = {}
        for name in ("ours", "classic"):
            written = {"start": workload.START, "events": {"source": "events"}}
            written["warehouse"] = {"url": mysql.url(mysql.database(name))}
            settings = checked_settings(written, built / "ebbline.toml")
            warehouses[name] = Warehouse(settings, "benchmark")
            with warehouses[name].publishing("churn"):
                rows = Project(settings).lake.read_day("churn", day)

        def publish():
            with warehouses["ours"].publishing("churn") as publisher:
                publisher.replace(day, "measured", [rows])

        ours, classic = timed(publish), timed(_publish_in_batches, mysql.connect("classic"), rows)
        assert mysql.query("ours", _SUMS) == mysql.query("classic", _SUMS)
        show(f"Publishing a day to MySQL ({len(rows):,} rows)", ours, "batches of 500", classic)
    finally:
        mysql.server.kill()


def _publish_in_batches(connection, rows):
    """Look each dimension up in a cache, else in its table, else insert it."""
    connection.autocommit(False)
    cursor, cache, batch = connection.cursor(), {}, []

    def id_of(name, columns, values):
        if (name, values) not in cache:
            matches = " and ".join(f"{column} = %s" for column in columns)
            cursor.execute(f"select {name}_id from dim_{name} where {matches}", values)
            if not (found := cursor.fetchone()):
                found, marks = (len(cache) + 1,), ", %s" * len(columns)
                names = ", ".join([f"{name}_id", *columns])
                cursor.execute(
                    f"insert into dim_{name} ({names}) values (%s{marks})", found + values
                )
            cache[name, values] = found[0]
        return cache[name, values]

    for number, row in enumerate(rows.iter_rows(named=True), 1):
        ids = [id_of(name, each, tuple(row[c] for c in each)) for name, each in DIMENSIONS.items()]
        day, cohort_day = (id_of("date", ["day"], (row[name],)) for name in ("day", "cohort_day"))
        batch.append([day, *ids, cohort_day, *(row[name] for name in MEASURES)])
        if len(batch) == 500 or number == len(rows):
            cursor.executemany(f"insert into fact_churn values ({', '.join(['%s'] * 12)})", batch)
            connection.commit()
            batch.clear()
