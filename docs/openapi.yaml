openapi: 3.1.0
info:
  title: The Tidemark daemon's socket
  version: "1"
  description: >
    HTTP on a Unix socket that is open to the store's owner and group. Every error is application/problem+json, unless
    the request is no HTTP or has more than 32 KiB of headers.
    With `daemon --listen`, the same routes answer on a loopback port. There they need the secret, as a bearer token or through
    a cookie, and answer 401 without it and 403 to another site.
    An unknown parameter is an error. Later versions may add fields to any response.
    A query or sync stops when its client closes the connection, but a write that is queued is still carried out.
servers:
  - url: http://localhost
paths:
  /v1/status:
    get:
      operationId: getStatus
      summary: What the store holds and how its sync stands
      responses:
        "200":
          description: As `tidemark status --json`
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "503": {$ref: "#/components/responses/StoreFailed"}
    head:
      operationId: headStatus
      summary: As GET, without the body
      responses: {default: {$ref: "#/components/responses/Head"}}
  /v1/pending:
    parameters: [{$ref: "#/components/parameters/limit"}]
    get:
      operationId: getPending
      summary: The objects with changes that the hub has not taken
      responses:
        "200":
          description: As `tidemark pending --json`
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/PendingChange"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
    head:
      operationId: headPending
      summary: As GET, without the body
      responses: {default: {$ref: "#/components/responses/Head"}}
  /v1/model:
    get:
      operationId: getModel
      summary: The store's model, or 404 if it has none
      responses:
        "200":
          description: As `tidemark model show`
          content: {application/json: {schema: {type: object, required: [entities]}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "503": {$ref: "#/components/responses/StoreFailed"}
    head:
      operationId: headModel
      summary: As GET, without the body
      responses: {default: {$ref: "#/components/responses/Head"}}
  /v1/conflicts:
    parameters: [{$ref: "#/components/parameters/limit"}]
    get:
      operationId: getConflicts
      summary: The conflict list, oldest first
      responses:
        "200":
          description: As `tidemark conflicts --json`
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Conflict"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
    head:
      operationId: headConflicts
      summary: As GET, without the body
      responses: {default: {$ref: "#/components/responses/Head"}}
  /v1/conflicts/{number}/restore:
    parameters: [{name: number, in: path, required: true, schema: {type: integer, format: int64}, example: 1}]
    post:
      operationId: restoreConflict
      summary: Write the discarded value again, or bring its object back
      responses:
        "204": {description: Done}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
  /v1/conflicts/{number}/dismiss:
    parameters: [{name: number, in: path, required: true, schema: {type: integer, format: int64}, example: 1}]
    post:
      operationId: dismissConflict
      summary: Take the entry off the list
      responses:
        "204": {description: Done}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
  /v1/history/{entity}/{id}:
    parameters:
      - {$ref: "#/components/parameters/entity"}
      - {name: id, in: path, required: true, schema: {type: string, minLength: 1}, example: e1}
      - {$ref: "#/components/parameters/limit"}
    get:
      operationId: getHistory
      summary: An object's changes as the hub has recorded them, newest first
      responses:
        "200":
          description: As `tidemark history --json`
          content: {application/json: {schema: {type: array, items: {type: object, required: [number, by, at, change, values, replaced]}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "422": {$ref: "#/components/responses/Refused"}
        "502": {description: The hub is out of reach or refuses, content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}}
        "503": {$ref: "#/components/responses/StoreFailed"}
    head:
      operationId: headHistory
      summary: As GET, without the body
      responses: {default: {$ref: "#/components/responses/Head"}}
  /metrics:
    get:
      operationId: getMetrics
      summary: Prometheus metrics
      responses:
        "200":
          description: The text format, version 0.0.4
          content: {text/plain: {schema: {type: string}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "503": {$ref: "#/components/responses/StoreFailed"}
    head:
      operationId: headMetrics
      summary: As GET, without the body
      responses: {default: {$ref: "#/components/responses/Head"}}
  /v1/objects/{entity}:
    parameters: [{$ref: "#/components/parameters/entity"}]
    get:
      operationId: query
      summary: The objects that meet a condition, as of one commit
      parameters: &query
        - {name: where, in: query, schema: {type: string}, example: "amount >= 10"}
        - {name: sort, in: query, schema: {type: string}, example: "-date,title", description: By id if absent}
        - {name: search, in: query, schema: {type: string}, description: "Words, each of which must start one of the object's"}
        - {name: select, in: query, schema: {type: string}, example: "sum(amount),count()"}
        - {name: group-by, in: query, schema: {type: string}, example: "month(date)"}
        - {name: zone, in: query, schema: {type: string}, example: Europe/Oslo, description: "For day, month and year. UTC if absent."}
        - {$ref: "#/components/parameters/limit"}
        - {name: offset, in: query, schema: {type: integer, format: int64, minimum: 0}}
        - {name: csv, in: query, schema: {type: boolean}, description: Answer with CSV}
        - {name: bom, in: query, schema: {type: boolean}, description: "Start that with a byte-order mark, as Excel needs"}
        - {name: count, in: query, schema: {type: boolean}, description: Answer with their number only}
        - {name: ids, in: query, schema: {type: boolean}, description: "Make each line {entity, id, values}, as in an export"}
      responses:
        "200":
          description: One row's values a line, CSV, or the count
          content:
            application/x-ndjson: {}
            text/csv: {}
            application/json:
              schema: {type: object, required: [count], properties: {count: {type: integer}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
    head:
      operationId: headQuery
      summary: As GET, without the body
      parameters: *query
      responses: {default: {$ref: "#/components/responses/Head"}}
  /v1/objects/{entity}/{id}:
    parameters:
      - {$ref: "#/components/parameters/entity"}
      - {name: id, in: path, required: true, schema: {type: string, minLength: 1}, example: e1}
      - {name: If-Match, in: header, schema: {type: string}, description: "ETags of which the object must have one, or * for any"}
      - {name: If-None-Match, in: header, schema: {type: string}, description: "ETags that it must not have, or * if it must not exist"}
    get:
      operationId: getObject
      summary: An object's values
      responses:
        "200": {$ref: "#/components/responses/Values"}
        "304": {description: The object has an ETag that If-None-Match names}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/Unmet"}
        "503": {$ref: "#/components/responses/StoreFailed"}
    head:
      operationId: headObject
      summary: As GET, without the body
      responses: {default: {$ref: "#/components/responses/Head"}}
    patch:
      operationId: putObject
      summary: Create the object (201), or set the given properties (200). It is on the disk when this answers.
      requestBody:
        required: true
        description: At most 16 MiB
        content: {application/json: {schema: {type: object}, example: {paid: true}}}
      responses:
        "200": {$ref: "#/components/responses/Values"}
        "201":
          description: The new object's values
          content: {application/json: {schema: {type: object}}}
          links:
            read: {operationId: getObject, parameters: &created {entity: $request.path.entity, id: $request.path.id}}
            delete: {operationId: deleteObject, parameters: *created}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/Unmet"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
    delete:
      operationId: deleteObject
      summary: Delete by the model's rules
      parameters:
        - {name: erase, in: query, schema: {type: boolean}, description: "As `delete --erase`, also of a deleted object"}
      responses:
        "204": {description: Deleted}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/Unmet"}
        "422": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
  /v1/objects/{entity}/{id}/{property}:
    parameters:
      - {$ref: "#/components/parameters/entity"}
      - {name: id, in: path, required: true, schema: {type: string, minLength: 1}, example: e1}
      - {name: property, in: path, required: true, schema: {type: string, minLength: 1}, example: receipt}
      - {name: If-Match, in: header, schema: {type: string}, description: "ETags of which the file must have one, or * for any"}
      - {name: If-None-Match, in: header, schema: {type: string}, description: "ETags that it must not have, or * if there must be no file"}
    get:
      operationId: getFile
      summary: The bytes of the file that a property refers to, which are first fetched from the hub if need be
      description: >
        A browser is told to run nothing, and to show only pictures other than SVG, sound, video and plain text. If a damaged chunk
        is met midway, the body ends short of its Content-Length, and the next request fetches the file again.
      parameters: &ranges
        - {name: Range, in: header, schema: {type: string}, example: bytes=0-99, description: "One range of bytes. Any other is ignored."}
        - {name: If-Range, in: header, schema: {type: string}, description: The ETag for which the range counts}
      responses:
        "200": {$ref: "#/components/responses/File"}
        "206": {$ref: "#/components/responses/File"}
        "304": {description: The file has an ETag that If-None-Match names}
        "400": {$ref: "#/components/responses/BadRequest"}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/Unmet"}
        "416":
          description: The range starts past the end
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        "422":
          description: The property holds no reference, or a malformed one
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        "502":
          description: "The store lacks the file, and the hub is unreachable or lacks it too"
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
    head:
      operationId: headFile
      summary: As GET, without the body
      parameters: *ranges
      responses: {default: {$ref: "#/components/responses/Head"}}
    put:
      operationId: attach
      summary: As `tidemark attach`. It is 201 if the property had no file. The file is on the disk when this answers.
      parameters:
        - {name: name, in: query, schema: {type: string}, example: till.jpg, description: "What to call the file, in up to 255 bytes"}
      requestBody:
        description: >
          The bytes, at most 4 GiB unless the hub takes more. Content-Type becomes the file's type. Without it, or if it is that
          of a form, the name's extension decides.
        content: {application/octet-stream: {schema: {type: string, format: binary}}}
      responses:
        "200": {$ref: "#/components/responses/Reference"}
        "201": {$ref: "#/components/responses/Reference"}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/Unmet"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
  /v1/batch:
    post:
      operationId: batch
      summary: Puts, adds and deletes in one transaction, all or none
      requestBody:
        required: true
        description: At most 64 MiB. Operations may also stand alone, one a line.
        content:
          application/json:
            schema:
              oneOf:
                - {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Operation"}}
                - {$ref: "#/components/schemas/Operation"}
      responses:
        "200":
          description: How many operations of each kind there were
          content:
            application/json:
              schema:
                type: object
                required: [put, deleted]
                properties: {put: {type: integer}, deleted: {type: integer}, added: {type: integer, description: Unless there were none}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "412": {$ref: "#/components/responses/Unmet"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
  /v1/import:
    post:
      operationId: import
      summary: As `tidemark import`, with its flags but `diff` and `files` as parameters
      parameters:
        - {name: entity, in: query, schema: {type: string}, example: expenses}
        - {name: at, in: query, schema: {type: string}}
        - {name: format, in: query, schema: {type: string}, example: json, description: "json, csv or tsv. Without it, the content type tells a table."}
        - {name: encoding, in: query, schema: {type: string}}
        - {name: unwrap, in: query, schema: {type: string}}
        - {name: columns, in: query, schema: {type: boolean}}
        - {name: keyed, in: query, schema: {type: boolean}}
        - {name: key, in: query, schema: {type: string}}
        - {name: hash-id, in: query, schema: {type: boolean}}
        - {name: seed, in: query, schema: {type: boolean}}
        - {name: prune, in: query, schema: {type: boolean}}
        - {name: force, in: query, schema: {type: boolean}}
        - {name: unknown, in: query, schema: {enum: [keep, ignore, reject]}}
        - {name: skip-invalid, in: query, schema: {type: boolean}}
        - {name: dry-run, in: query, schema: {type: boolean}}
      requestBody:
        description: Whatever the command takes, packed or not, up to 16 GiB
        content:
          application/json: {schema: {}, example: [{id: e9, title: Tea}]}
          text/csv: {schema: {}, example: "id,title\ne9,Tea\n"}
      responses:
        "200":
          description: The report
          content: {application/json: {schema: {$ref: "#/components/schemas/ImportReport"}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/Refused"}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
  /v1/sync:
    post:
      operationId: sync
      summary: Sync now, and answer when caught up
      parameters:
        - name: timeout
          in: query
          description: For how many seconds to go on without progress
          schema: {type: integer, minimum: 1, maximum: 3600}
      responses:
        "200":
          description: What this call exchanged, beside what the daemon did by itself
          content:
            application/json:
              schema:
                type: object
                required: [pushed, pulled]
                properties:
                  pushed: {type: integer}
                  pulled: {type: integer}
                  files: {type: object, description: Unless none moved, properties: {sent: {type: integer}, fetched: {type: integer}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "409": {$ref: "#/components/responses/Conflict"}
        "502":
          description: The hub is unreachable or refuses
          content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
        "503": {$ref: "#/components/responses/StoreFailed"}
        "507": {$ref: "#/components/responses/DiskFull"}
  /v1/changes:
    get:
      operationId: changes
      summary: Server-sent events, from now or after an earlier event
      description: >
        Each event has an id, and a Change as its data. A client that falls behind gets each object's latest change.
        An update never comes before its object's insert. A client that is behind may get an insert for an object that it
        has, and a delete for one that it never had. Resume with the same entities as before.
        An id without data comes every ten seconds. At most 512 streams are open at once, and one that takes nothing
        for 75 seconds is closed.
      parameters: &changes
        - {name: Last-Event-ID, in: header, schema: {type: string}}
        - {name: since, in: query, schema: {type: string}, description: "As that header, which goes first. 0 gives every object."}
        - {name: entity, in: query, schema: {type: array, items: {type: string}}, description: Only these entities}
        - {name: where, in: query, schema: {type: string}, description: Only the objects of one entity that meet this condition}
      responses:
        "200":
          description: The stream
          content: {text/event-stream: {schema: {type: string, contentSchema: {$ref: "#/components/schemas/Change"}}}}
        "400": {$ref: "#/components/responses/BadRequest"}
        "409": {$ref: "#/components/responses/Conflict"}
        "503": {$ref: "#/components/responses/StoreFailed"}
    head:
      operationId: headChanges
      summary: As GET, without the body
      parameters: *changes
      responses: {default: {$ref: "#/components/responses/Head"}}
components:
  parameters:
    limit: {name: limit, in: query, schema: {type: integer, format: int64, minimum: 0}}
    entity: {name: entity, in: path, required: true, schema: {type: string, minLength: 1}, example: expenses}
  responses:
    Head: {description: The status and headers that GET would give}
    Values:
      description: The object's values
      headers: {ETag: {required: true, schema: {type: string}, description: It changes exactly when the values do}}
      content: {application/json: {schema: {type: object}}}
    File:
      description: The file or a range of it, with the file's own Content-Type
      headers: {ETag: {required: true, schema: {type: string}, description: The file's hash in quotes}}
      content: {"*/*": {}}
    Reference:
      description: The property's new value
      headers: {ETag: {required: true, schema: {type: string}, description: The file's hash in quotes}}
      content:
        application/json:
          schema:
            type: object
            required: [$file, size, type, name]
            properties: {$file: {type: string, pattern: "^[0-9a-f]{64}$"}, size: {type: integer}, type: {type: string}, name: {type: [string, "null"]}}
    BadRequest:
      description: A parameter, the URL or the body cannot be read. Whatever is wrong with an import's data is a 422.
      content: &problem {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Forbidden: {description: "The device's role or read-only token forbids the write, and nothing was written", content: *problem}
    NotFound: {description: "There is no such object, entity, file, entry or model", content: *problem}
    Conflict: {description: "The store has no hub, or was restored since the event to resume from", content: *problem}
    Unmet: {description: "A condition does not hold, and nothing was written", content: *problem}
    TooLarge: {description: The body is past the route's limit, content: *problem}
    Refused: {description: "The data breaks a rule, and nothing was written", content: *problem}
    StoreFailed: {description: "The store cannot be used, or the daemon is stopping or overloaded", content: *problem}
    DiskFull: {description: "The disk is full, and nothing was written", content: *problem}
  schemas:
    Problem:
      type: object
      required: [title, status, detail]
      properties:
        title: {type: string}
        status: {type: integer}
        detail: {type: string}
        code: {type: string, example: validation, description: "Where the store refused or failed: why, as in the library's TidemarkError.Code"}
        failures:
          type: array
          items:
            type: object
            required: [kind, entity, id, property, reason]
            properties:
              kind: {type: string}
              entity: {type: string}
              id: {type: string}
              property: {type: [string, "null"]}
              reason: {type: string}
    Operation:
      oneOf:
        - type: object
          required: [op, entity, id, values]
          additionalProperties: false
          properties:
            op: {enum: [put, add]}
            entity: {type: string}
            id: {type: [string, number]}
            values: {type: object, description: "For an add, the amount for each counter"}
            if: &condition {type: [string, "null"], description: "A condition as in `where`, which the object must meet"}
        - type: object
          required: [op, entity, id]
          additionalProperties: false
          properties: {op: {const: delete}, entity: {type: string}, id: {type: [string, number]}, if: *condition}
    Change:
      type: object
      required: [change, entity, id, values]
      properties:
        change: {enum: [insert, update, delete]}
        entity: {type: string}
        id: {type: string}
        evicted: {const: true, description: "Only on a delete that means that the object has left this device's scope"}
        unmatched: {const: true, description: "Only on a delete that means that the object no longer meets the condition"}
        values: {type: [object, "null"]}
    Conflict:
      type: object
      required: [number, kind, entity, id, property, member, kept, discarded, keptBy, keptAt, keptDevice, discardedBy, discardedAt,
        discardedDevice, add, explanation]
      properties:
        number: {type: integer}
        kind: {enum: [overwritten, deleted, held, hidden, constraint]}
        entity: {type: string}
        id: {type: string}
        property: {type: [string, "null"]}
        explanation: {type: string}
    PendingChange:
      type: object
      required: [entity, id, values, deleted, since, refused]
      properties:
        entity: {type: string}
        id: {type: string}
        values: {type: object, description: "The unsent values. A to-many has its changed members, as `added` and `removed`, and a counter its adds, as `add`."}
        deleted: {type: boolean}
        since: {type: string, format: date-time}
        refused: {type: [string, "null"], description: The hub's reason}
    ImportReport:
      type: object
      required: [inserted, updated, unchanged, deleted, rejected, entities, rejections, notices]
      properties:
        inserted: {type: integer}
        updated: {type: integer}
        unchanged: {type: integer}
        deleted: {type: integer}
        rejected: {type: integer}
        entities: {type: object, additionalProperties: {type: integer}}
        rejections: {type: array, maxItems: 100, items: {type: string}}
        notices: {type: array, items: {type: string}}
    Status:
      type: object
      required: [state, summary, reason, notice, warnings, hub, space, replica, daemon, objects, entities, pending,
        oldestPending, pullProgress, conflicts, model, lastSync, clockOffsetSeconds, refused, role, rights, files, fileProgress, hubs]
      properties:
        state: {enum: [local, synced, pending, syncing, offline, blocked]}
        summary: {type: string}
        reason: {type: [string, "null"]}
        notice: {type: [string, "null"]}
        warnings: {type: array, items: {type: string}}
        hub: {type: [string, "null"]}
        space: {type: [string, "null"]}
        replica: {type: string}
        daemon: {type: boolean}
        objects: {type: integer}
        entities: {type: object, additionalProperties: {type: integer}}
        pending: {type: integer}
        oldestPending: {type: [string, "null"], format: date-time}
        refused: {type: integer}
        role: {type: [string, "null"]}
        rights:
          type: [object, "null"]
          required: [readOnly, values, rules]
          properties:
            readOnly: {type: boolean}
            values: {type: object, additionalProperties: {type: array, items: {type: string}}}
            rules: {type: [object, "null"], description: "The role's rules as in a rules file, with original names"}
        pullProgress: {type: [number, "null"], minimum: 0, maximum: 1}
        files: {type: object, required: [unsent, missing], properties: {unsent: {type: integer}, missing: {type: integer}}}
        fileProgress: {type: [object, "null"], required: [bytes, totalBytes], properties: {bytes: {type: integer}, totalBytes: {type: integer}}}
        hubs:
          type: array
          description: The side hubs
          items:
            type: object
            required: [hub, state, pending, lastSync, reason]
            properties:
              hub: {type: string}
              state: {enum: [synced, pending, offline, blocked]}
              pending: {type: integer}
              lastSync: {type: [string, "null"], format: date-time}
              reason: {type: [string, "null"]}
        conflicts: {type: integer}
        model: {type: [string, "null"]}
        lastSync: {type: [string, "null"], format: date-time}
        clockOffsetSeconds: {type: integer}
