"""Small random databases in several naming styles, each with its true foreign keys.

A table is its row count and its columns, each written `name:recipe`. A recipe is one of `RECIPES`, or `>parent` for a
foreign key to the parent's first column (`>>` where at most one row refers to each parent, `>?` where some are null).
"""

import uuid

import numpy as np
import pyarrow as pa

RECIPES = {
    "serial": lambda rng, n: np.arange(1, n + 1),
    "uuid": lambda rng, n: [str(uuid.UUID(bytes=rng.bytes(16))) for _ in range(n)],
    "letters": lambda rng, n: ["".join(rng.choice(list("ABCDEFGHIJKLMNOPQRSTUVWXYZ"), 5)) for _ in range(n)],
    "sparse": lambda rng, n: rng.choice(10**7, n, replace=False) + 10**6,
    "small": lambda rng, n: rng.integers(1, 6, n),
    "count": lambda rng, n: rng.integers(1, 50, n),
    "money": lambda rng, n: rng.gamma(2, 30, n).round(2),
    "date": lambda rng, n: np.datetime64("2020-01-01") + rng.integers(0, 1500, n),
    "label": lambda rng, n: [f"label {index}" for index in range(n)],
    "choice": lambda rng, n: rng.choice(["red", "green", "blue"], n),
}

STYLES = {
    "rails": {
        "users": (200, "id:serial name:label login_count:count organization_id:>organizations invited_by_id:>?users"),
        "organizations": (12, "id:serial name:label seats:count"),
        "categories": (8, "id:serial name:label position:serial parent_id:>?categories"),
        "posts": (600, "id:serial author_id:>users category_id:>categories comments_count:small rating:small"),
        "comments": (1500, "id:serial post_id:>posts user_id:>users parent_id:>?comments score:count legacy_id:count"),
        "ratings": (300, "id:serial post_id:>posts stars:small"),
        "profiles": (150, "id:serial user_id:>>users age:count num_posts:count"),
    },
    "tpch": {
        "region": (5, "r_regionkey:serial r_name:label r_comment:label"),
        "nation": (25, "n_nationkey:serial n_name:label n_regionkey:>region"),
        "supplier": (40, "s_suppkey:serial s_nationkey:>nation s_acctbal:money"),
        "customer": (150, "c_custkey:serial c_nationkey:>nation c_mktsegment:choice"),
        "part": (200, "p_partkey:serial p_size:count p_brand:choice"),
        "orders": (900, "o_orderkey:serial o_custkey:>customer o_orderdate:date o_shippriority:small"),
        "lineitem": (
            2500,
            "l_orderkey:>orders l_partkey:>part l_suppkey:>supplier l_linenumber:small l_quantity:count",
        ),
    },
    "northwind": {
        "Customers": (90, "CustomerID:letters CompanyName:label"),
        "Employees": (9, "EmployeeID:serial ReportsTo:>?Employees Extension:count"),
        "Shippers": (3, "ShipperID:serial CompanyName:label"),
        "Suppliers": (29, "SupplierID:serial CompanyName:label"),
        "Products": (
            77,
            "ProductID:serial SupplierID:>Suppliers UnitsInStock:count UnitsOnOrder:count ReorderLevel:small",
        ),
        "Orders": (830, "OrderID:serial CustomerID:>Customers EmployeeID:>Employees ShipVia:>Shippers OrderDate:date"),
        "Order Details": (2000, "OrderID:>Orders ProductID:>Products Quantity:count"),
    },
    "uuid": {
        "accounts": (80, "uuid:uuid plan:choice"),
        "documents": (300, "uuid:uuid belongs:>accounts supersedes:>?documents trace:uuid"),
        "transfers": (500, "uuid:uuid source:>accounts target:>accounts amount:money"),
    },
    "sparse": {
        "members": (120, "number:sparse joined:date"),
        "visits": (700, "who:>members minutes:count bytes:sparse"),
    },
    "german": {
        "kunden": (120, "id:serial alter:count"),
        "artikel": (60, "artikelnr:serial preis:money bestand:count"),
        "mitarbeiter": (10, "id:serial vorgesetzter_id:>?mitarbeiter"),
        "aufträge": (400, "id:serial kunde_id:>kunden mitarbeiter_id:>mitarbeiter datum:date"),
        "positionen": (900, "id:serial auftrag_id:>aufträge artikelnr:>artikel menge:small"),
    },
    "spanish": {
        "clientes": (120, "idcliente:serial edad:count"),
        "proveedores": (15, "id:serial nombre:label"),
        "productos": (70, "cod_producto:serial id_proveedor:>proveedores existencias:count"),
        "pedidos": (400, "num_pedido:serial idcliente:>clientes cod_producto:>productos cantidad:small"),
        "envíos": (300, "id:serial num_pedido:>pedidos días:small"),
    },
    "japanese": {
        "顧客": (100, "ID:serial 年齢:count"),
        "商品": (40, "商品コード:serial 価格:money"),
        "注文": (500, "ID:serial 顧客ID:>顧客 商品コード:>商品 数量:small"),
    },
    "warehouse": {
        "dim_customer": (150, "customer_sk:serial num_children:small"),
        "dim_store": (20, "store_sk:serial floors:small"),
        "dim_promotion": (30, "promo_sk:serial channel:choice"),
        "fact_sales": (2000, "bill_customer_sk:>dim_customer store_sk:>dim_store promo_sk:>?dim_promotion units:small"),
    },
    "django": {
        "auth_user": (100, "id:serial date_joined:date"),
        "shop_product": (60, "id:serial stock:count created_by_id:>auth_user"),
        "shop_productvariant": (150, "id:serial product_id:>shop_product size:small"),
        "shop_order": (300, "id:serial user_id:>auth_user status_id:small"),
        "shop_orderitem": (800, "id:serial order_id:>shop_order variant_id:>shop_productvariant"),
    },
    "oracle": {
        "DEPT": (6, "DEPTNO:serial DNAME:label"),
        "EMP": (40, "EMPNO:serial MGR:>?EMP SAL:money DEPTNO:>DEPT"),
        "BONUS": (90, "EMPNO:>EMP GRADE:small"),
    },
}


def build(style, seed=0):
    """The tables, and the set of true `(table, column, parent)`."""
    rng = np.random.default_rng(seed)
    specs = {name: dict(each.split(":") for each in columns.split()) for name, (_, columns) in style.items()}
    own = {
        name: {column: RECIPES[recipe](rng, style[name][0]) for column, recipe in spec.items() if recipe in RECIPES}
        for name, spec in specs.items()
    }
    links = set()
    for name, spec in specs.items():
        for column in spec.keys() - own[name].keys():
            links.add((name, column, spec[column].lstrip(">?")))
    for name, column, parent in sorted(links):
        keys, rows, recipe = pa.array(next(iter(own[parent].values()))), style[name][0], specs[name][column]
        chosen = rng.choice(len(keys), rows, replace=not recipe.startswith(">>"))
        chosen = chosen % np.maximum(np.arange(rows), 1) if parent == name else chosen
        missing = (rng.random(rows) < 0.3) | (np.arange(rows) == 0) if "?" in recipe else None
        own[name][column] = keys.take(pa.array(chosen, mask=missing))
    return {name: pa.table({column: own[name][column] for column in spec}) for name, spec in specs.items()}, links
