"""`order_lines`, `top_order_lines` and `top_products`, in plain SQL."""

from benchmarks.peers import totals

_LINES = """
    select cast(time as date) as day, order_id, orders.product_id, product_name, category,
      cast(quantity as int) as quantity,
      cast(price as decimal(12, 2)) * cast(quantity as int) as amount
    from orders left join products on orders.product_id = products.product_id"""
_TOP_LINES = """
    with ranked as (
      select *, row_number() over (
        partition by day, order_id order by amount desc, product_id, quantity desc) as position
      from lines where amount is not null)
    select * from ranked where position <= 3"""
_TOP_PRODUCTS = """
    with sums as (
      select day, category, product_id, product_name,
        sum(quantity) as quantity, sum(amount) as amount
      from lines where amount is not null group by day, category, product_id, product_name),
    ranked as (
      select *, row_number() over (
        partition by day, category order by amount desc, product_id) as position
      from (select * from sums union all
            select day, '(all)', product_id, product_name, quantity, amount from sums))
    select * from ranked where position <= 3"""


def run(engine, folder, days, out):
    engine.csv("orders", [folder / "orders" / f"{day}.csv" for day in days])
    engine.csv("products", [folder / "products.csv"])
    engine.write_and_hold("lines", _LINES, out / "lines")
    engine.write(_TOP_LINES, out / "top_lines")
    engine.write(_TOP_PRODUCTS, out / "top_products")
    return out / "top_lines", totals.ORDERS
