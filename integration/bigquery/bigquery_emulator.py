"""Runs local-bigquery on loopback, with the gaps bridged that docs/bigquery.md lists.

Usage: bigquery_emulator.py PORT GRPC_PORT FOLDER
"""

import functools
import gc
import logging
import pathlib
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Awaitable, Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor

import duckdb
import grpc
import uvicorn
from duckdb import DuckDBPyConnection
from duckdb.sqltypes import DuckDBPyType
from fastapi import Request, Response
from local_bigquery import errors
from local_bigquery.app import app
from local_bigquery.catalog import metadata, row_access, tables
from local_bigquery.engine import database, types
from local_bigquery.grpc.server import SERVICES
from local_bigquery.jobs import merge, query, store
from local_bigquery.models import Job, JobStatistics2, Table, TableFieldSchema
from local_bigquery.settings import settings
from local_bigquery.sql import native, rules, script
from local_bigquery.sql.dialect import FUNCTIONS, MACRO
from local_bigquery.sql.rules import parameters, partitions
from local_bigquery.sql.translate import Context, parse, translate
from sqlglot import exp

PROJECT = "tailrace-test"
BIG = "STRUCT(bignumeric VARCHAR)"
STAGE_SUFFIX = re.compile(r"__stage_[a-z2-7]{26}")

# The DuckDB statement for a MERGE, and the names of the parameters that it binds.
Translation = tuple[str, list[str]]


def store_in_memory() -> None:
    """Plain DuckDB stands in for DuckLake, an extension that would be downloaded.

    Like BigQuery it isolates by snapshot, and lets two inserts of one key through.
    """

    def attach(connection: DuckDBPyConnection, project: str) -> None:
        connection.execute(
            f"ATTACH IF NOT EXISTS ':memory:' AS {database.quote(project)}"
        )
        database._attached.add(project)

    @functools.cache
    def connect() -> DuckDBPyConnection:
        connection = duckdb.connect(
            config={
                "autoinstall_known_extensions": False,
                "custom_extension_repository": str(settings.data_dir),
                "threads": 1,
            }
        )
        connection.execute("SET GLOBAL TimeZone = 'UTC'")
        connection.execute("ATTACH ':memory:' AS emulator; ATTACH ':memory:' AS bq")
        connection.execute(database.EMULATOR_SCHEMA)
        native.register(connection)
        for path in FUNCTIONS:
            if path.name != "geography.sql":  # it installs an extension
                macros = MACRO.sub(r"CREATE MACRO bq.main.\1", path.read_text())
                connection.execute(macros)
        attach(connection, PROJECT)
        return connection

    database._attach, database._connect = attach, connect
    database.projects = lambda: sorted(database._attached)


def widen_bignumeric() -> None:
    """DuckDB's decimals have 38 digits and BIGNUMERIC has 76, so keep it as text."""
    field, encode = types.field, types._encode

    def is_big(node: object) -> bool:
        return isinstance(node, exp.DataType) and node.is_type("BIGDECIMAL")

    def rewrite(tree: exp.Expression, context: Context) -> exp.Expression:
        for node in list(tree.find_all(exp.Cast, exp.ColumnDef, exp.AlterColumn)):
            if isinstance(node, exp.ColumnDef) and is_big(node.kind):
                node.set("kind", exp.DataType.build(BIG, dialect="duckdb"))
            elif isinstance(node, exp.AlterColumn) and is_big(node.args.get("dtype")):
                node.set("dtype", exp.DataType.build(BIG, dialect="duckdb"))
                old = exp.column(node.this.copy())
                node.set("using", exp.Anonymous(this="bq.main.big", expressions=[old]))
            elif isinstance(node, exp.Cast) and is_big(node.to):
                node.replace(exp.Anonymous(this="bq.main.big", expressions=[node.this]))
        return tree

    def big_field(
        name: str, kind: DuckDBPyType, required: bool = False
    ) -> TableFieldSchema:
        if str(kind) == BIG:
            return TableFieldSchema(name=name, type="BIGNUMERIC", mode="NULLABLE")
        return field(name, kind, required)

    def big_encode(
        value: str, kind: DuckDBPyType, int64: bool, names: Iterator[int]
    ) -> str:
        if str(kind) == BIG:
            return f"{value}.bignumeric"
        return str(encode(value, kind, int64, names))

    database.execute(r"""
        CREATE MACRO bq.main.big(x) AS CASE WHEN x IS NOT NULL THEN {
            'bignumeric': regexp_replace(
                regexp_extract(x::VARCHAR, '-?\d[\d.e+-]*'), '(\.\d*[1-9])0+$|\.0+$', '\1'
            )
        } END""")
    rules.STATEMENT_RULES.insert(0, rewrite)
    types.field, types._encode = big_field, big_encode


def translate_merge(tree: exp.Merge, context: Context) -> Translation:
    tree = tree.copy()
    for update in tree.find_all(exp.Update):
        for assignment in update.expressions:
            assignment.this.set("table", None)
    sql, values = translate(tree, context)
    return sql, list(values)


def translation_key(tree: exp.Merge, context: Context) -> Hashable | None:
    """Returns all that a translation depends on, or None if it cannot be used again."""
    text = tree.meta.get("text")
    if text is None or "@@" in text:  # a system variable becomes a literal
        return None
    columns = []
    for table in tree.find_all(exp.Table):
        if not table.catalog:
            return None
        name = tables.name(table.catalog, table.db, table.name)
        try:
            columns.append(tuple(database.fetch(f"DESCRIBE {name}")))
        except duckdb.Error:
            return None  # the translation words the error
    return (
        STAGE_SUFFIX.sub("__stage_", text),
        tuple(columns),
        tuple(context.parameters.items()),
        tuple(context.variables),
    )


def merge_natively() -> None:
    """Its own MERGE opens a transaction, and cannot have a column named rowid.

    Translating a MERGE takes longer than running it, so the translations are kept.
    """
    translations: dict[Hashable, Translation] = {}

    def translate_once(tree: exp.Merge, context: Context) -> Translation:
        key = translation_key(tree, context)
        if key in translations:
            sql, names = translations[key]
            if suffix := STAGE_SUFFIX.search(tree.meta["text"]):
                sql = STAGE_SUFFIX.sub(suffix[0], sql)
            return sql, names
        sql, names = translate_merge(tree, context)
        reads_script_variable = parameters.VALUE in sql
        if key is not None and not reads_script_variable:
            translations[key] = sql, names
        return sql, names

    def run(
        cursor: DuckDBPyConnection, tree: exp.Merge, context: Context
    ) -> JobStatistics2:
        sql, names = translate_once(tree, context)
        values = {name: context.values[name] for name in names}
        [(count,)] = cursor.execute(sql, values).fetchall()
        return JobStatistics2(numDmlAffectedRows=str(count))

    merge.run = run


def parse_merges_once() -> None:
    """Only a MERGE's tree can be shared, since the emulator changes the others in place."""

    @functools.lru_cache(maxsize=64)
    def parse_merge(text: str) -> list[exp.Expression]:
        [tree] = parse(text)
        tree.meta["text"] = text
        return [tree]

    def parse_any(text: str) -> list[exp.Expression]:
        return parse_merge(text) if text.startswith("MERGE") else list(parse(text))

    script.parse = parse_any
    script.parse_script = functools.lru_cache(maxsize=64)(script.parse_script)


def skip_unused_features() -> None:
    """For each statement it would look for row access policies and ingestion-time partitions."""
    row_access.secured = frozenset
    rules.STATEMENT_RULES.remove(partitions.ingestion_time)


def speak_like_bigquery() -> None:
    """Some of DuckDB's errors would come through in its own words."""
    errors.DUCKDB_ERRORS[:0] = [
        (re.compile(pattern), "invalidQuery", message)
        for pattern, message in {
            r"(?i)Transaction.*(?P<name>conflict)": (
                "Transaction is aborted due to concurrent update against table"
            ),
            r"NOT NULL constraint failed: .*\.(?P<name>.+)": (
                "Required field {name} cannot be null"
            ),
            # ZetaSQL's words for a missing column, where a MERGE reads, inserts and updates it.
            r'does not have a column named "(?P<name>[^"]+)': (
                "Name {name} not found inside t"
            ),
            r'does not have a column with name "(?P<name>[^"]+)': (
                "Column {name} is not present in target table "
            ),
            r'update column "?(?P<name>[^" ]+)': "Unrecognized name: {name}",
        }.items()
    ]


def take_chunks_from_go() -> None:
    """The Go client sends an upload's chunks by POST, and asks not to be sent a 308."""

    async def adapt(
        request: Request, forward: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        if "upload_id" in request.query_params:
            request.scope["method"] = "PUT"
        reply = await forward(request)
        if reply.status_code == 308:
            reply.status_code = 200
            reply.headers["X-Http-Status-Code-Override"] = "308"
        return reply

    app.middleware("http")(adapt)


def keep_jobs_briefly() -> None:
    """It stores each job several times over, and every result slows each later statement."""
    jobs: dict[str, Job] = {}
    finished: deque[tuple[float, str]] = deque()
    sweeping = threading.Lock()

    def save(job: Job) -> Job:
        if job.statistics.parentJobId:
            return job
        jobs[job.jobReference.jobId] = job
        if job.status.state == "DONE":
            with sweeping:
                finished.append((time.monotonic(), job.jobReference.jobId))
                while len(finished) > 50 and finished[0][0] < time.monotonic() - 20:
                    _, old = finished.popleft()
                    del jobs[old]
                    result = tables.name(PROJECT, tables.RESULTS, old)
                    database.execute(f"DROP TABLE IF EXISTS {result}")
        return job

    store.save, store.load = save, lambda _, job_id: jobs.get(job_id)


def patch_views() -> None:
    """It stores a view's new query but runs the old one, and cannot show a broken view."""
    update, columns = tables.update, tables.columns
    patching = threading.Lock()

    def columns_if_any(
        project: str, dataset: str, table: str
    ) -> list[TableFieldSchema]:
        try:
            return list(columns(project, dataset, table))
        except duckdb.BinderException:
            return []

    def update_view(
        project: str,
        dataset: str,
        table: str,
        body: Table,
        etag: str | None,
        replace: bool,
    ) -> Table:
        if not body.view:
            return update(project, dataset, table, body, etag, replace)
        with patching:
            stored = metadata.load(Table, project, dataset, table)
            metadata.check_etag(stored, etag)
            name = tables.name(project, dataset, table)
            sql = query.translate_view(project, dataset, body.view.query)
            database.execute(f"CREATE OR REPLACE VIEW {name} AS {sql}")
            return update(project, dataset, table, body, etag, replace)

    tables.update, tables.columns = update_view, columns_if_any


def serve_appends(port: int) -> grpc.Server:
    """Its own gRPC server takes 4 MiB a request and 16 connections. BigQuery takes 20 MB."""
    server = grpc.server(
        ThreadPoolExecutor(max_workers=256),
        options=[("grpc.max_receive_message_length", 20_000_000)],
    )
    name = "google.cloud.bigquery.storage.v1.BigQueryWrite"
    server.add_generic_rpc_handlers(
        [grpc.method_handlers_generic_handler(name, SERVICES[name])]
    )
    server.add_insecure_port(f"127.0.0.1:{port}")
    server.start()
    return server


def main() -> None:
    settings.data_dir = pathlib.Path(sys.argv[3])
    logging.getLogger("sqlglot").setLevel(logging.ERROR)
    store_in_memory()
    widen_bignumeric()
    merge_natively()
    parse_merges_once()
    skip_unused_features()
    speak_like_bigquery()
    take_chunks_from_go()
    keep_jobs_briefly()
    patch_views()
    appends = serve_appends(int(sys.argv[2]))
    gc.freeze()
    gc.set_threshold(100_000)  # SQLGlot's trees are many small objects
    uvicorn.run(
        app,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        log_level="warning",
        timeout_keep_alive=600,
    )
    appends.stop(grace=None)


if __name__ == "__main__":
    main()
