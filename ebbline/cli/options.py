"""Every command and its options."""

import argparse
from datetime import date


def command_line() -> argparse.ArgumentParser:
    config = argparse.ArgumentParser(add_help=False)
    config.add_argument(
        "--config",
        metavar="FILE",
        default=argparse.SUPPRESS,
        help="the settings file (default: $EBBLINE_CONFIG, else ./ebbline.toml)",
    )
    days = argparse.ArgumentParser(add_help=False)
    days.add_argument("--from", dest="first", type=_day, default=date.min, metavar="DAY")
    days.add_argument("--to", dest="last", type=_day, default=date.max, metavar="DAY")

    description = "Exact churn, retention and order rankings, from HBase or files to MySQL."
    parser = argparse.ArgumentParser("ebbline", description=description, parents=[config])
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, text: str, *parents: argparse.ArgumentParser) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=text, description=text, parents=[config, *parents])

    demo = command("demo", "write a sample project, run it, and print the headline tables")
    demo.add_argument("folder", nargs="?", metavar="DIR", help="default: ebbline-demo")
    demo.add_argument(
        "--hbase", metavar="URL", help="load the events into HBase and read them there"
    )
    demo.add_argument(
        "--use-environment",
        action="store_true",
        help="let EBBLINE_ variables, such as the warehouse's URL, apply to the demo",
    )

    _add_to_init(command("init", "look at your sources and write a commented ebbline.toml"))

    run = command("run", "build what is missing or stale", days)
    run.add_argument("--only", choices=("churn", "insights", "orders", "custom"))
    run.add_argument("--force", action="store_true", help="read and build again what is fresh")
    run.add_argument(
        "--rewritten",
        choices=("replace", "keep"),
        help="this once: the old rows of files that were rewritten go, or stay",
    )
    run.add_argument(
        "--drop-missing",
        nargs="*",
        metavar="FILE",
        help="forget the rows, from --from to --to, of these files that are gone (default: all)",
    )
    run.add_argument(
        "--take-over", action="store_true", help="empty another lake's warehouse, and fill it anew"
    )

    erase = command("erase", "take people out of all that is stored, and keep them out")
    erase.add_argument("ids", nargs="*", metavar="ID", help="a raw user_id or customer_id")
    erase.add_argument("--file", metavar="IDS", help="a text file with one id on each line")

    ui = command("ui", "serve Dagster's UI on loopback, with the schedule and the sensor running")
    ui.add_argument("--port", type=int, default=3000, metavar="N")

    command("status", "show each day's state, each source's columns, and the connections", days)

    logs = command("logs", "show the log of a run")
    logs.add_argument(
        "run", nargs="?", metavar="RUN", help="its id, or the start of it (default: the last)"
    )
    logs.add_argument(
        "--attempt", type=int, metavar="N", help="only this attempt of its steps, from 1"
    )

    export = command("export", "write a table as CSV, or as Parquet", days)
    export.add_argument(
        "table",
        metavar="TABLE",
        help="such as churn, retention, cohorts, users, sales, rejects, or your own",
    )
    export.add_argument(
        "--away", type=int, metavar="N", help="only the users or customers gone N days or more"
    )
    export.add_argument(
        "--whole", action="store_true", help="rank the best_sellers of the range as one period"
    )
    export.add_argument(
        "--output", metavar="FILE", help="FILE.parquet for Parquet (default: stdout)"
    )

    report = command("report", "write one HTML page that works offline", days)
    report.add_argument("--output", metavar="FILE", default="report.html")

    load = command("hbase-load", "load event files into the daily HBase tables")
    load.add_argument("path", metavar="PATH")
    load.add_argument("--to", dest="url", required=True, metavar="hbase://HOST:PORT")
    load.add_argument(
        "--hbase-command", metavar="FILE", help="HBase's bin/hbase, to pre-split new tables"
    )
    load.add_argument(
        "--regions", type=int, default=8, metavar="N", help="of a pre-split table (default: 8)"
    )

    command("warm-up", "save a class archive that makes each start of Spark quicker")
    return parser


def _add_to_init(init: argparse.ArgumentParser) -> None:
    """Each option is named as its section or setting is, and `init` is told which are which."""
    sources = [
        init.add_argument("--events", metavar="PATH|URL"),
        init.add_argument("--orders", metavar="PATH"),
        init.add_argument(
            "--order-headers",
            metavar="PATH",
            help="one row an order, if --orders has only the lines",
        ),
        init.add_argument("--products", metavar="PATH"),
    ]
    init.add_argument("--timezone", metavar="ZONE", help="such as Asia/Shanghai (default: UTC)")
    files = init.add_argument_group(
        "how the files are read", "For one source only, write it first: --sheet products=Prices"
    )
    of_files = [
        files.add_argument(option, action="append", default=[], metavar=value, help=text)
        for option, value, text in (
            ("--encoding", "NAME", "of the text files (default: UTF-8)"),
            ("--delimiter", "CHARACTER", 'or "tab", or "whitespace" (default: found)'),
            ("--header", "A,B,...", "the names of the columns, for files that have none"),
            ("--sheet", "NAME", "of a workbook that has several"),
            ("--decimal", "MARK", '"." or ",", for numbers like 1,234'),
            ("--time-format", "FORMAT", "strftime, for dates like 03/04/2026"),
            ("--source-timezone", "ZONE", "of times that have no offset (default: --timezone)"),
        )
    ]
    gateway = init.add_argument_group("how an HBase gateway is reached")
    of_gateways = [
        gateway.add_argument("--transport", choices=("buffered", "framed", "http", "https")),
        gateway.add_argument("--protocol", choices=("binary", "compact")),
        gateway.add_argument("--kerberos", action="store_true", help="with your ticket from kinit"),
        gateway.add_argument("--kerberos-service", metavar="NAME", help="if not hbase, or HTTP"),
    ]
    init.set_defaults(
        sources=[each.dest for each in sources],
        of_files=[each.dest for each in of_files],
        of_gateways=[each.dest for each in of_gateways],
    )


def _day(text: str) -> date:
    try:
        return date.fromisoformat(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a day such as 2026-01-31") from None
