"""For every column type, SQL for a value. `#` stands for a number from 1 to 200."""

WORD = "concat('w', # * 7919, 'x')"
EAST, NORTH = "8 + # / 1000.0", "47 + (# * 37 % 200) / 1000.0"
A, B, C = (f"{EAST} + {east}, ' ', {NORTH} + {north}" for east, north in ((0, 0), (0.01, 0), (0.01, 0.02)))
RING = f"'(', {A}, ',', {B}, ',', {C}, ',', {A}, ')'"
WKT = {
    "point": f"concat('POINT(', {A}, ')')",
    "linestring": f"concat('LINESTRING(', {A}, ',', {C}, ')')",
    "polygon": f"concat('POLYGON(', {RING}, ')')",
    "multipoint": f"concat('MULTIPOINT(', {A}, ',', {B}, ')')",
    "multilinestring": f"concat('MULTILINESTRING(', {RING}, ')')",
    "multipolygon": f"concat('MULTIPOLYGON((', {RING}, '))')",
    "geometrycollection": f"concat('GEOMETRYCOLLECTION(POINT(', {A}, '))')",
}
ANY_WKT = f"CASE WHEN # % 2 = 0 THEN {WKT['point']} ELSE {WKT['polygon']} END"
JSON = f"""concat('{{"size": ', #, ', "note": "', {WORD}, '"}}')"""
DAY, MOMENT = "DATE '2020-01-01' + #", "TIMESTAMP '2020-01-01' + # * INTERVAL '61 minutes'"
TIME, POINT = "TIME '00:00' + # * INTERVAL '7 minutes'", f"point({EAST}, {NORTH})"
UUID = "md5(#::text)"


def _nth(catalog, condition="true"):
    return f"(SELECT oid FROM {catalog} WHERE {condition} ORDER BY oid DESC LIMIT 1 OFFSET # % 3)"


POSTGRESQL_RANGES = {
    "int4": "int4range(#, # + 1 + # % 5)",
    "int8": "int8range(# * 1000000000::int8, CASE WHEN # % 3 > 0 THEN # * 2000000000::int8 END)",
    "num": "CASE WHEN # % 50 = 0 THEN 'empty' ELSE numrange(# / 4.0, # / 2.0, '[]') END",
    "date": f"daterange({DAY}, {DAY} + 3)",
    "ts": f"tsrange({MOMENT}, 'infinity')",
    "tstz": f"tstzrange({MOMENT}, {MOMENT} + INTERVAL '90 minutes')",
}
EXTENSIONS = "citext cube earthdistance hstore intarray isn lo ltree seg"
POSTGRESQL_SETUP = [
    *(f"CREATE EXTENSION {name}" for name in EXTENSIONS.split()),
    """CREATE TYPE mood AS ENUM ('sad', 'it''s ok', 'none', 'a,"b"', 'unused')""",
    "CREATE DOMAIN percent AS numeric(5, 2) CHECK (VALUE > 0 AND VALUE <= 100)",
    "CREATE DOMAIN host AS inet",
    "CREATE DOMAIN gateway AS host",
    "CREATE DOMAIN days AS date[]",
    "CREATE DOMAIN size AS varchar(2) CHECK (VALUE IN ('S', 'M', 'XL'))",
    "CREATE DOMAIN sku AS text CHECK (VALUE ~ '^[a-z]{2,4}_[0-9]+$')",
    "CREATE TYPE floatrange AS RANGE (subtype = float8)",
    "CREATE TYPE textrange AS RANGE (subtype = text)",
    "CREATE TYPE timerange AS RANGE (subtype = time)",
    "CREATE TYPE place AS (street varchar(20), floor smallint, lit boolean, key uuid, since timestamptz, photo bytea)",
    "CREATE TYPE visit AS (at place, moods mood[], stay daterange, tip percent, wait interval, notes jsonb, gap text)",
]
PLACE = f"""ROW(# || ' "Elm", St', 32767 - #, # % 2 = 0, {UUID}, {MOMENT}, {WORD}::bytea)::place"""
MOOD = "(enum_range(NULL::mood))[1 + # % 4]"
POSTGRESQL = {
    **dict.fromkeys(("smallint", "integer", "bigint", "real", "double precision", "money", "oid", "lo"), "#"),
    **dict.fromkeys(("xid", "xid8", "cid"), "(# * 31)::text"),
    **dict.fromkeys(("text", "character varying(12)", "character(12)", "name", "citext", "refcursor", "bytea"), WORD),
    **dict.fromkeys(("json", "jsonb"), JSON),
    **dict.fromkeys(("timestamp(0) without time zone", "timestamp with time zone"), MOMENT),
    **dict.fromkeys(("time without time zone", "time with time zone"), TIME),
    **dict.fromkeys(("txid_snapshot", "pg_snapshot"), "concat(#, ':', # + 9, ':', # + 1)"),
    **dict.fromkeys(("int2vector", "oidvector"), "concat(#, ' 7')"),
    **dict.fromkeys(("inet", "host", "gateway"), "concat(CASE WHEN # % 4 > 0 THEN '81.2.69.' ELSE '2a02::' END, #)"),
    **dict.fromkeys(("isbn", "isbn13", "ean13"), "concat(978055215000 + #, '?')"),
    **dict.fromkeys(("ismn", "ismn13"), "concat(979023067000 + #, '?')"),
    **dict.fromkeys(("issn", "issn13"), "concat(977143600000 + # * 100, '?')"),
    **dict.fromkeys(("ltree", "lquery"), f"concat('top.', {WORD})"),
    **dict.fromkeys(("tsquery", "ltxtquery"), f"concat('cat & ', {WORD})"),
    **{f"{name}range": value for name, value in POSTGRESQL_RANGES.items()},
    **{f"{name}multirange": f"{name}multirange({value})" for name, value in POSTGRESQL_RANGES.items()},
    "boolean": "# % 2 = 0",
    '"char"': "chr(97 + # % 26)",
    "numeric": "# / 8.0",
    "numeric(4,1)": "999.9 - #",
    "date": DAY,
    "interval": "# * INTERVAL '5 hours'",
    "interval year to month": "# * INTERVAL '1 month'",
    "uuid": UUID,
    "bit(10)": "#",
    "bit varying(12)": "substring((# + 2048)::bit(12) FROM 1 + # % 3)",
    "cidr": "concat('81.2.', #, '.0/24')",
    "macaddr": "concat('08002b', lpad(to_hex(#), 6, '0'))",
    "macaddr8": "concat('08002b', lpad(to_hex(#), 10, '0'))",
    "pg_lsn": "concat('16/', to_hex(# * 99991))",
    "tid": "concat('(', #, ',3)')",
    "tsvector": f"to_tsvector('simple', 'fat cat ' || {WORD})",
    "jsonpath": f"concat('$.', {WORD}, '[*] ? (@ > 1)')",
    "xml": f"""concat('<a xmlns="urn:x" n="', #, '"><b>R &amp; ', {WORD}, '</b></a>')""",
    "aclitem": "concat('=', (ARRAY['r', 'w', 'rw'])[1 + # % 3], '/pg_monitor')",
    "point": POINT,
    "line": f"line({POINT}, point(0, 1))",
    "lseg": f"lseg({POINT}, point(9, 48))",
    "box": f"box({POINT}, point(9, 48))",
    "path": f"popen(path(polygon(box({POINT}, point(9, 48)))))",
    "polygon": f"polygon(box({POINT}, point(9, 48)))",
    "circle": f"circle({POINT}, 0.5)",
    "regclass": _nth("pg_class", "oid < 3000"),
    "regcollation": _nth("pg_collation", "oid < 1000"),
    "regconfig": _nth("pg_ts_config"),
    "regdictionary": _nth("pg_ts_dict"),
    "regnamespace": _nth("pg_namespace"),
    "regoper": _nth("pg_operator", "oprname IN ('|/', '||/', '!!')"),
    "regoperator": _nth("pg_operator", "oid < 100"),
    "regproc": _nth("pg_proc", "oid < 40"),
    "regprocedure": _nth("pg_proc", "oid < 100"),
    "regrole": _nth("pg_roles"),
    "regtype": _nth("pg_type", "oid < 100"),
    "cube": "cube(ARRAY[#, 2, # / 3.0], ARRAY[# + 1, 4, 99])",
    "earth": f"ll_to_earth({NORTH}, {EAST})",
    "hstore": f"hstore(ARRAY['colour', 'say \"hi\"', {WORD}], ARRAY['red', {WORD}, NULL])",
    "query_int": "concat(#, '&(2|3)')",
    "seg": "concat(#, ' .. ', # + 0.5)",
    "upc": "concat(22035648000 + #, '?')",
    "mood": MOOD,
    "percent": "# / 2.0",
    "days": f"ARRAY[{DAY}, 'infinity']",
    "size": "(ARRAY['S', 'M', 'XL'])[1 + # % 3]",
    "sku": "concat(left('abcd', 2 + # % 3), '_', # * 13)",
    "floatrange": "floatrange(# / 8.0, # / 4.0)",
    "floatmultirange": "floatmultirange(floatrange(# / 8.0, # / 4.0), floatrange(900, 901))",
    "textrange": f"textrange({WORD}, 'z, \"z\"')",
    "textmultirange": f"textmultirange(textrange({WORD}, NULL))",
    "timerange": f"timerange({TIME}, '23:59')",
    "timemultirange": f"timemultirange(timerange({TIME}, '24:00'))",
    "place": PLACE,
    "visit": f"ROW({PLACE}, ARRAY[{MOOD}], {POSTGRESQL_RANGES['date']}, # / 2.0, '1 year', {JSON}, NULL)",
    "integer[][]": "ARRAY[[#, 1, 2], [3, 4, #]]",
    "inet[][]": "CASE WHEN # % 2 = 0 THEN concat('{{1.1.1.', #, ',::1}}') ELSE concat('{{2.2.2.', #, '},{::1}}') END",
    "text[][]": f"CASE WHEN # % 2 = 0 THEN ARRAY[[{WORD}], ['NULL']] ELSE ARRAY[{WORD}, NULL] END",
}
# No text can be cast to these, so a column of them holds nothing.
POSTGRESQL_WITHOUT_INPUT = """pg_node_tree pg_ndistinct pg_dependencies pg_mcv_list pg_brin_bloom_summary
pg_brin_minmax_multi_summary gtsvector ghstore intbig_gkey ltree_gist box2df gidx"""

POSTGIS = {
    **{f"geometry({name}, 4326)": f"ST_GeomFromText({text}, 4326)" for name, text in WKT.items()},
    **{
        f"geometry({name}{axes}, 2056)": f"ST_Force{force}(ST_GeomFromText({WKT[name]}, 2056))"
        for name in ("point", "polygon", "geometrycollection")
        for axes, force in (("z", "3DZ"), ("m", "3DM"), ("zm", "4D"))
    },
    "geometry": ANY_WKT,
    "geography": ANY_WKT,
    "geography(point, 4326)": "ST_Point(180 - # / 100.0, 90 - # / 100.0)",
    "geometry(circularstring)": f"concat('CIRCULARSTRING(', {A}, ',', {B}, ',', {C}, ')')",
    "geometry(compoundcurve)": f"concat('COMPOUNDCURVE(CIRCULARSTRING(', {A}, ',', {B}, ',', {C}, '))')",
    "geometry(curvepolygon)": f"ST_ForceCurve({WKT['polygon']}::geometry)",
    "geometry(multicurve)": f"ST_ForceCurve({WKT['multilinestring']}::geometry)",
    "geometry(multisurface)": f"ST_ForceCurve({WKT['multipolygon']}::geometry)",
    "geometry(triangle)": f"concat('TRIANGLE(', {RING}, ')')",
    "geometry(tin)": f"concat('TIN((', {RING}, '))')",
    "geometry(polyhedralsurface)": f"concat('POLYHEDRALSURFACE((', {RING}, '))')",
    "box2d": f"{WKT['polygon']}::geometry",
    "box3d": f"{WKT['polygon']}::geometry",
    "spheroid": """concat('SPHEROID["GRS_1980",', 6378000 + #, ',298.257222]')""",
    "geometry_dump": f"ROW(ARRAY[#], {WKT['point']})",
    "valid_detail": f"ROW(true, {WORD}, {WKT['point']})",
}

MYSQL_MOMENT = "TIMESTAMP '2038-01-19 03:00:00' - INTERVAL # * 61 MINUTE"
MYSQL = {
    **dict.fromkeys(("smallint", "int", "bigint", "int(5) unsigned zerofill", "bit(10)"), "#"),
    **dict.fromkeys(("float", "double", "decimal(6,2)"), "# / 4"),
    **dict.fromkeys(("char(12)", "varchar(12)", "text", "mediumtext", "longtext"), WORD),
    **dict.fromkeys(("binary(12)", "varbinary(9)", "blob", "mediumblob", "longblob"), WORD),
    **{
        f"varchar(40) character set {name}": f"concat('some words ', {WORD})" for name in ("ascii", "latin1", "utf8mb3")
    },
    **dict.fromkeys(("datetime(3)", "timestamp"), MYSQL_MOMENT),
    **{name: f"ST_GeomFromText({text})" for name, text in WKT.items()},
    "geometry": f"ST_GeomFromText({ANY_WKT}, 4326)",
    "tinyint": "128 - #",
    "tinyint unsigned": "256 - #",
    "mediumint": "8388608 - #",
    "bigint unsigned": "18446744073709551615 - # * 1000000000000",
    "float(4,1)": "1000 - #",
    "tinyint(1)": "# % 2",
    "bit(1)": "# % 2",
    "bit(64)": "18446744073709551615 - # * 1000000000000",
    "year": "IF(# = 7, 0, 2156 - #)",
    "date": "CASE # WHEN 2 THEN '0000-00-00' WHEN 9 THEN '2020-00-00' ELSE '2020-03-01' + INTERVAL # DAY END",
    "time": "SEC_TO_TIME(839 * 3600 - # * 20000)",
    "tinytext": f"concat(repeat('long words ', 22), {WORD})",
    "tinyblob": "concat(repeat('b', 252), 100 + #)",
    "enum('none','it''s','a,b','unused')": "1 + # % 3",
    "set('a','b','c','d','e','f','g','h')": "# - 1",
    "json": JSON,
}
MARIADB = {
    **MYSQL,
    "inet4": "concat('81.2.69.', #)",
    "inet6": "concat('2a02::', #)",
    "uuid": "concat(left(md5(#), 12), '4abc8', right(md5(#), 15))",
}

DUCKDB = {
    **dict.fromkeys(("SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT"), "#"),
    **dict.fromkeys(("FLOAT", "DOUBLE", "DECIMAL(6,2)"), "# / 4"),
    **dict.fromkeys(("VARCHAR", "BLOB"), WORD),
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIMESTAMPTZ"), MOMENT),
    **dict.fromkeys(("TIME", "TIME_NS"), f"({TIME})::VARCHAR"),
    "TIMESTAMPTZ_NS": f"({MOMENT})::VARCHAR",
    "TIMETZ": f"({TIME})::VARCHAR || '+02'",
    "BOOLEAN": "# % 2 = 0",
    "TINYINT": "128 - #",
    "HUGEINT": "170141183460469231731687303715884105727 - #",
    "UHUGEINT": "#",
    "BIGNUM": "concat(#, repeat('7', 50))",
    "BIT": "bin(# + 256)",
    "DATE": f"CASE # WHEN 3 THEN 'infinity' WHEN 5 THEN '0044-03-15 (BC)' ELSE {DAY} END",
    "INTERVAL": "to_months(#)",
    "UUID": UUID,
    "JSON": JSON,
    "VARIANT": f"{JSON}::JSON",
    "GEOMETRY": ANY_WKT,
    "GEOMETRY('OGC:CRS84')": WKT["point"],
    "ENUM('none', 'it''s', 'a,b', 'unused')": "['none', 'it''s', 'a,b'][1 + # % 3]",
    '"NULL"': "NULL",
    "INTEGER[][]": "[[#], [1, 2]]",
    "FLOAT[3]": "[#, 1.5, 2]",
    "INTERVAL[2]": "[to_days(#), to_hours(#)]",
    "MAP(UUID, INTERVAL)": f"MAP {{{UUID}: to_days(#)}}",
    "STRUCT(\"it's\" BIT, e ENUM('a', 'b'), g GEOMETRY)": f"(bin(#), 'a', {WKT['point']})",
    "TUPLE(INTEGER, BIT)": "(#, bin(#))",
    "UNION(n INTEGER, d DATE, l UUID[])": f"""CASE WHEN # % 2 = 0 THEN #::UNION(n INTEGER, d DATE, l UUID[])
        ELSE [{UUID}::UUID]::UNION(n INTEGER, d DATE, l UUID[]) END""",
}

# SQLite keeps no list of types. These are its storage classes, and the names that give each affinity.
SQLITE = {
    **dict.fromkeys(("INTEGER", "INT", "UNSIGNED BIG INT"), "#"),
    **dict.fromkeys(("REAL", "NUMERIC", "DECIMAL(6,2)"), "# / 4.0"),
    **dict.fromkeys(("TEXT", "VARCHAR(12)", "CLOB"), "'w' || (# * 7919) || 'x'"),
    **dict.fromkeys(("ANY", ""), "CASE # % 3 WHEN 0 THEN # WHEN 1 THEN 'w' || # ELSE CAST(# AS BLOB) END"),
    "BLOB": "CAST(# * 7919 AS BLOB)",
    "BOOLEAN": "# % 2",
    "DATE": "date('2020-01-01', # || ' days')",
    "DATETIME": "datetime('2020-01-01', # || ' hours')",
    "JSON": "json_object('size', #)",
}
