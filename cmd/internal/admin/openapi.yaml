openapi: 3.1.0
info:
  title: Tailrace admin API
  version: "1"
  description: >-
    Any instance of a group answers for all of the group's tables and dead letters. Counts and metrics are
    those of the instance that is asked. Routes that need no token show no row values.
servers:
  - url: http://127.0.0.1:8080
paths:
  /:
    get:
      summary: The status page
      responses:
        "200": {description: An HTML page}
  /page/{file}:
    get:
      summary: A script, style sheet or icon of the status page
      parameters:
        - {name: file, in: path, required: true, schema: {type: string}}
      responses:
        "200": {description: The file}
        "404": {$ref: "#/components/responses/Failure"}
  /healthz:
    get:
      summary: Whether the process is alive
      responses:
        "200": {description: It is}
  /readyz:
    get:
      summary: Whether the instance is consuming
      responses:
        "200": {description: It is}
        "503": {description: "It is starting, stopping, outside its group or cut off from Kafka; the text says which"}
  /metrics:
    get:
      summary: Prometheus series
      responses:
        "200": {description: The series}
  /v1/openapi.yaml:
    get:
      summary: This file
      responses:
        "200": {description: The file}
  /v1/status:
    get:
      summary: The instance and its tables at this moment
      responses:
        "200":
          description: The status
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
  /v1/history:
    get:
      summary: Lag, and throughput on this instance, every 2 seconds for the last 5 minutes
      parameters:
        - {name: table, in: query, description: May be repeated. An unknown table is left out of the answer, schema: {type: array, items: {type: string}}}
      responses:
        "200":
          description: The samples
          content: {application/json: {schema: {$ref: "#/components/schemas/Plots"}}}
  /v1/tables/{name}/rows:
    get:
      summary: The 20 rows of a mirror that were written last
      description: It queries the warehouse, which BigQuery bills. Masked and excluded columns are left out.
      security: [{token: []}]
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The rows
          content: {application/json: {schema: {$ref: "#/components/schemas/Rows"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/tables/{name}/{action}:
    post:
      summary: Pause, resume, merge, prune or rebuild one table, for the whole group
      description: >-
        `pause` and `resume` answer once every instance that writes the table has carried them out, and `merge` and `prune`
        when they are done. `rebuild` answers when it has begun. A refusal is a 409.
      security: [{token: []}]
      parameters:
        - {name: name, in: path, required: true, schema: {type: string}}
        - {name: action, in: path, required: true, schema: {type: string, enum: [pause, resume, merge, prune, rebuild]}}
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                dry_run: {type: boolean, description: "For prune and rebuild: only say what would be done"}
      responses:
        "200":
          description: What was done
          content: {application/json: {schema: {$ref: "#/components/schemas/TableOutcome"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/dlq:
    get:
      summary: List dead letters
      security: [{token: []}]
      parameters:
        - {name: id, in: query, description: May be repeated, schema: {type: array, items: {type: string}}}
        - {name: topic, in: query, schema: {type: string}}
        - {name: table, in: query, schema: {type: string}}
        - {name: reason, in: query, schema: {$ref: "#/components/schemas/Reason"}}
        - {name: state, in: query, description: "A state or `all`. By default pending, replaying and needs-snapshot", schema: {type: string}}
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - {name: until, in: query, description: Exclusive, schema: {type: string, format: date-time}}
        - {name: order, in: query, description: "By topic, partition and offset, or the newest first", schema: {type: string, enum: [offset, newest], default: offset}}
        - {name: after, in: query, description: The previous page's `next`, schema: {type: string}}
        - {name: limit, in: query, description: A page has at most 1000 entries, schema: {type: integer, minimum: 1, default: 100}}
      responses:
        "200":
          description: One page
          content: {application/json: {schema: {$ref: "#/components/schemas/Page"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/dlq/{id}:
    get:
      summary: One dead letter with its payload
      security: [{token: []}]
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200":
          description: The entry
          content: {application/json: {schema: {$ref: "#/components/schemas/Detail"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/dlq/replay:
    post:
      summary: Replay dead letters
      security: [{token: []}]
      parameters:
        - {name: Prefer, in: header, description: "`wait=N` waits N seconds for the outcome instead of 20", schema: {type: string}}
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200": {$ref: "#/components/responses/Replay"}
        "202": {$ref: "#/components/responses/Replay"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/dlq/replays/{id}:
    get:
      summary: The progress of one of the latest 1000 replays
      security: [{token: []}]
      parameters:
        - {name: id, in: path, required: true, schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Replay"}
        "202": {$ref: "#/components/responses/Replay"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/dlq/discard:
    post:
      summary: Close dead letters without applying them
      security: [{token: []}]
      requestBody: {$ref: "#/components/requestBodies/Request"}
      responses:
        "200":
          description: The counts
          content: {application/json: {schema: {$ref: "#/components/schemas/Discard"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/duckdb:
    get:
      summary: Which DuckDB file this instance holds
      security: [{token: []}]
      responses:
        "200":
          description: The file
          content: {application/json: {schema: {$ref: "#/components/schemas/HeldFile"}}}
        "409": {$ref: "#/components/responses/OtherFile"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/duckdb/sql:
    post:
      summary: Run one read-only statement, for `tailrace sql`
      security: [{token: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/SQLRequest"}}}
      responses:
        "200":
          description: The whole answer
          content: {application/json: {schema: {$ref: "#/components/schemas/SQLAnswer"}}}
        "409": {$ref: "#/components/responses/OtherFile"}
        "422":
          description: The statement is faulty, is not allowed, or exceeded a limit on time, memory or size
          content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
        default: {$ref: "#/components/responses/Failure"}
  /v1/duckdb/describe:
    post:
      summary: Describe a table, for `tailrace check`
      security: [{token: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/DescribeRequest"}}}
      responses:
        "200":
          description: The table, also if it does not exist
          content: {application/json: {schema: {$ref: "#/components/schemas/TableDescription"}}}
        "409": {$ref: "#/components/responses/OtherFile"}
        default: {$ref: "#/components/responses/Failure"}
  /v1/duckdb/verify:
    post:
      summary: Run `tailrace verify` in this instance, with its settings
      description: It has no time limit, and ends if the client goes. A second request waits for the first.
      security: [{token: []}]
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/VerifyRequest"}}}
      responses:
        "200":
          description: An object on each line. The last has `done`
          content: {application/x-ndjson: {schema: {$ref: "#/components/schemas/VerifyLine"}}}
        "409": {$ref: "#/components/responses/OtherFile"}
        default: {$ref: "#/components/responses/Failure"}
  /debug/pprof/{profile}:
    get:
      summary: A profile of the Go runtime, for `go tool pprof`
      security: [{token: []}]
      parameters:
        - {name: profile, in: path, required: true, schema: {type: string, enum: [profile, trace, heap, allocs, goroutine, block, mutex, threadcreate]}}
        - {name: seconds, in: query, description: At most 45, schema: {type: integer}}
      responses:
        "200": {description: The profile}
        "401": {$ref: "#/components/responses/Failure"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer, description: TAILRACE_ADMIN_TOKEN}
  requestBodies:
    Request:
      description: Up to 1 MiB. `{}` chooses every pending entry
      content: {application/json: {schema: {$ref: "#/components/schemas/Request"}}}
  responses:
    OtherFile:
      description: The instance holds no DuckDB file, or not the one that the request names
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
    Replay:
      description: 200 once the replay is done. Until then 202, with the counts so far and a `url` to poll
      content: {application/json: {schema: {$ref: "#/components/schemas/Replay"}}}
    Failure:
      description: >-
        400 for a wrong filter, 401 for a wrong token, 403 if the server has no token, 404,
        413 for a body that is too large, 503 if Kafka or the warehouse failed
      content: {application/json: {schema: {$ref: "#/components/schemas/Failure"}}}
  schemas:
    Failure:
      type: object
      properties:
        error: {type: string}
    Reason:
      type: string
      enum: [undecodable, unsupported-operation, no-key, key-mismatch, bad-value, over-limit, rejected, position-reset]
    Entry:
      type: object
      properties:
        id: {type: string, description: "topic:partition:offset"}
        topic: {type: string}
        partition: {type: integer}
        offset: {type: integer}
        table: {type: string}
        reason: {$ref: "#/components/schemas/Reason"}
        error: {type: string, description: The error of the latest attempt}
        state: {type: string, enum: [pending, replaying, needs-snapshot, replayed, discarded]}
        time: {type: string, format: date-time, description: When it was dead-lettered}
    Page:
      type: object
      properties:
        entries: {type: array, items: {$ref: "#/components/schemas/Entry"}}
        next: {type: [string, "null"], description: Null on the last page}
        total: {type: integer, description: The entries of all pages}
    Detail:
      allOf: [{$ref: "#/components/schemas/Entry"}]
      type: object
      description: Bytes that are not UTF-8 come in the field for base64
      properties:
        key: {type: [string, "null"]}
        key_base64: {type: string}
        value: {type: [string, "null"]}
        value_base64: {type: string}
        headers: {type: array, items: {$ref: "#/components/schemas/Header"}}
        withheld: {type: string, description: Why there is no payload}
    Header:
      type: object
      properties:
        name: {type: string}
        value: {type: [string, "null"]}
        value_base64: {type: string}
    Request:
      type: object
      additionalProperties: false
      description: An entry must meet every filter that is given. An empty or null filter is refused
      properties:
        id: {type: string}
        ids: {type: array, items: {type: string}}
        topic: {type: string}
        table: {type: string}
        reason: {$ref: "#/components/schemas/Reason"}
        state: {type: string, description: "By default pending, and for entries chosen by id also needs-snapshot"}
        since: {type: string, format: date-time}
        until: {type: string, format: date-time}
        dry_run: {type: boolean, description: Only count the entries}
    Replay:
      type: object
      properties:
        id: {type: string}
        matched: {type: integer}
        applied: {type: integer}
        stale: {type: integer}
        failed: {type: integer, description: These are pending again}
        need_snapshot: {type: integer, description: How many of the stale entries went into the state needs-snapshot}
        done: {type: boolean}
        dry_run: {type: boolean}
        url: {type: string}
    Discard:
      type: object
      properties:
        matched: {type: integer}
        discarded: {type: integer}
        dry_run: {type: boolean}
    FileID:
      type: string
      description: The file's device and inode. A request that has it is refused by the holder of any other file
    HeldFile:
      type: object
      properties:
        file: {$ref: "#/components/schemas/FileID"}
        destination: {type: string}
    SQLRequest:
      type: object
      required: [statement]
      properties:
        file: {$ref: "#/components/schemas/FileID"}
        statement: {type: string}
        json: {type: boolean, description: Print a JSON object for each row}
    SQLAnswer:
      type: object
      properties:
        output: {type: string, description: What `tailrace sql` prints}
    DescribeRequest:
      type: object
      required: [table]
      properties:
        file: {$ref: "#/components/schemas/FileID"}
        table: {type: string}
        offsets: {type: boolean, description: Also scan the table for its highest offsets}
    TableDescription:
      type: object
      description: For a client of the same release
      properties:
        exists: {type: boolean}
        columns: {type: [array, "null"], items: {type: object}}
        dropped: {type: [array, "null"], items: {type: string}}
        metadata: {type: string}
        offsets: {type: object, description: By partition}
    VerifyRequest:
      type: object
      properties:
        file: {$ref: "#/components/schemas/FileID"}
        tables: {type: [array, "null"], items: {type: string}}
        sample: {type: integer, minimum: 0, maximum: 100000}
        adopted: {type: boolean}
        repair: {type: boolean}
    VerifyLine:
      type: object
      properties:
        progress: {type: string}
        result: {type: object, description: "One table, as `tailrace verify --json` prints it"}
        done: {type: boolean}
        error: {type: string, description: Why it ended early}
        no_such_table: {type: boolean}
    TableOutcome:
      type: object
      properties:
        table: {type: string}
        action: {type: string}
        message: {type: string}
        warnings: {type: array, items: {type: string}}
    Rows:
      type: object
      properties:
        columns: {type: array, items: {type: string}}
        rows:
          description: Values as text, cut after 1000 bytes
          type: array
          items: {type: array, items: {type: [string, "null"]}}
    Status:
      type: object
      properties:
        now: {type: string, format: date-time}
        started: {type: string, format: date-time}
        ready: {type: boolean}
        not_ready: {type: string}
        group: {type: string}
        destination: {type: string}
        buffer_bytes: {type: integer}
        buffer_limit_bytes: {type: integer}
        kafka_retries: {type: integer}
        dead_letters_known: {type: boolean}
        group_known: {type: boolean, description: "Whether `tables` has all the group's tables, as Kafka has just told them"}
        kafka_problem: {type: string, description: Why Kafka has not}
        tables: {type: array, items: {$ref: "#/components/schemas/Table"}}
        heartbeats: {type: array, items: {$ref: "#/components/schemas/Heartbeat"}}
    Table:
      type: object
      properties:
        name: {type: string}
        tier: {type: integer}
        state: {type: string, enum: [idle, flowing, retrying, throttled, behind, stalled, paused, failed, elsewhere, unknown]}
        topics: {type: array, items: {type: string}}
        group: {$ref: "#/components/schemas/Progress"}
        lag_limit_seconds: {type: number, description: The lag above which the table is behind}
        lag_seconds: {type: number, description: Of the partitions that this instance owns}
        partitions: {type: array, items: {$ref: "#/components/schemas/Partition"}}
        events: {$ref: "#/components/schemas/Events"}
        dead_lettered_by_reason: {type: object, additionalProperties: {type: integer}}
        dead_letters_pending: {type: integer}
        dead_letters_needing_snapshot: {type: integer}
        replays: {$ref: "#/components/schemas/Replays"}
        retries: {type: integer}
        schema_changes: {type: integer}
        rows_missing_toast: {type: integer}
        values_replaced: {type: integer}
        complete_through: {type: string, format: date-time, description: Every change that the source committed before it is in the table or is a dead letter. Absent while unknown.}
        live_through: {type: string, format: date-time, description: The same for the live view.}
        rows_to_prune: {type: integer, description: The rows that this instance found missing from the latest snapshot.}
        warehouse_requests: {type: integer}
        bytes_billed: {type: integer}
        pause_seconds: {type: number}
        last_write: {type: string, format: date-time}
        last_error: {type: string}
        last_error_at: {type: string, format: date-time}
        paused: {type: boolean}
        rebuilding: {type: boolean}
        failure: {type: string, description: "Why the table has stopped, and the remedy"}
        budget_too_low: {type: boolean, description: The pauses between writes make the backlog in Kafka grow}
        stream: {$ref: "#/components/schemas/Stream"}
        merges: {type: integer, description: Those by this instance that applied changes}
        last_merge: {type: string, format: date-time}
    Progress:
      description: How far the whole group has written the table. Absent while that is unknown
      type: object
      properties:
        lag_seconds: {type: number}
        records_behind: {type: integer}
        stuck_seconds: {type: number, description: The longest that a partition has been seen with unwritten records and no new commit}
        trend: {type: string, enum: [catching-up, steady, falling-behind], description: Of the records behind in the last minute}
        catch_up_seconds: {type: number, description: Only while it is catching up}
        newest_written: {type: string, format: date-time, description: The Kafka timestamp of the newest written record}
    Stream:
      description: Absent in merge mode
      type: object
      properties:
        merge_lag_seconds: {type: number, description: The age of the oldest change that waits for a merge}
        merge_interval_seconds: {type: number}
        merge_pause_seconds: {type: number, description: The wait after the last merge that the budget asked for}
        next_merge: {type: string, format: date-time, description: "Absent while no change waits, and in the past while a merge runs"}
    Events:
      type: object
      properties:
        applied: {type: integer}
        folded: {type: integer, description: Combined with a later event of the same key before the write}
        stale: {type: integer}
        ignored: {type: integer}
        dead_lettered: {type: integer}
    Replays:
      type: object
      properties:
        applied: {type: integer}
        stale: {type: integer}
        failed: {type: integer}
    Partition:
      type: object
      properties:
        topic: {type: string}
        partition: {type: integer}
        records_behind: {type: integer}
    Heartbeat:
      type: object
      properties:
        topic: {type: string}
        age_seconds: {type: number}
    Plots:
      type: object
      properties:
        times: {type: array, items: {type: integer}, description: "In Unix milliseconds, oldest first"}
        all: {$ref: "#/components/schemas/Trace", description: "The worst lag, and the events of all tables"}
        tables: {type: object, additionalProperties: {$ref: "#/components/schemas/Trace"}}
    Trace:
      type: object
      description: A sample for each of the latest times. A table that appeared later has fewer samples
      properties:
        lag_seconds: {type: array, items: {type: number}, description: Of the partitions that this instance owns}
        group_lag_seconds: {type: array, items: {type: [number, "null"]}, description: Of all partitions. Null where it was unknown}
        events_per_second: {type: array, items: {type: number}}
