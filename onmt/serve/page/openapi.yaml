openapi: 3.1.0
info:
  title: onmt-serve
  version: "1"
  description: >-
    The routes of LibreTranslate, DeepL and OpenNMT-py that this server has. Fields may also be sent
    as a form or in the query, except to OpenNMT-py's. Any other field is refused by name.
security: [{}, {key: []}]
paths:
  /translate:
    post:
      summary: Translates text or HTML (LibreTranslate).
      requestBody:
        content:
          application/json:
            schema:
              required: [q, source, target]
              properties:
                q: {$ref: "#/components/schemas/Texts"}
                source: {type: string, description: "A language's code, or auto."}
                target: {type: string}
                format: {enum: [text, html]}
                alternatives: {type: integer, minimum: 0, maximum: 5}
                api_key: {type: string}
      responses:
        "200":
          description: If q is a list, so is each field.
          content:
            application/json:
              schema:
                required: [translatedText]
                properties:
                  translatedText: {$ref: "#/components/schemas/Texts"}
                  alternatives: {type: array, items: {$ref: "#/components/schemas/Texts"}}
                  detectedLanguage: {type: [object, array]}
        default: {$ref: "#/components/responses/Refusal"}
  /languages:
    get:
      summary: Lists the languages (LibreTranslate).
      responses: {"200": {description: "A list of code, name and targets."}}
  /detect:
    post:
      summary: Ranks the served source languages for a text (LibreTranslate).
      requestBody:
        content:
          application/json:
            schema: {required: [q], properties: {q: {type: string}, api_key: {type: string}}}
      responses:
        "200": {description: "A list of language and confidence, likeliest first."}
        default: {$ref: "#/components/responses/Refusal"}
  /translate_file:
    post:
      summary: Translates a document (LibreTranslate).
      requestBody:
        content:
          multipart/form-data:
            schema:
              required: [file, source, target]
              properties:
                file: {contentMediaType: application/octet-stream}
                source: {type: string}
                target: {type: string}
                api_key: {type: string}
      responses:
        "200": {description: An object with translatedFileUrl.}
        default: {$ref: "#/components/responses/Refusal"}
  /download_file/{id}:
    get:
      summary: Gives a translated document out, once and within ten minutes.
      parameters: [{name: id, in: path, required: true, schema: {type: string}}]
      responses:
        "200": {description: The file.}
        default: {$ref: "#/components/responses/Refusal"}
  /v2/translate:
    post:
      summary: Translates text, XML or HTML (DeepL).
      requestBody:
        content:
          application/json:
            schema:
              required: [text, target_lang]
              properties:
                text: {$ref: "#/components/schemas/Texts"}
                source_lang: {type: string}
                target_lang: {type: string}
                glossary_id: {type: string, description: A name under glossaries in the configuration.}
                tag_handling: {enum: [xml, html]}
                ignore_tags: {$ref: "#/components/schemas/Texts"}
                split_sentences: {enum: ["0", "1", nonewlines]}
      responses:
        "200": {description: "translations, a list of text, detected_source_language and billed_characters."}
        default: {$ref: "#/components/responses/Refusal"}
  /v2/languages:
    get:
      summary: Lists the languages of one side (DeepL).
      parameters: [{name: type, in: query, schema: {enum: [source, target]}}]
      responses:
        "200": {description: A list of language and name.}
        default: {$ref: "#/components/responses/Refusal"}
  /translator/translate:
    post:
      summary: Translates with the model of the first item's id (OpenNMT-py). url_root moves it.
      requestBody:
        content:
          application/json:
            schema:
              type: array
              items: {required: [src], properties: {src: {type: string}, id: {type: integer}}}
      responses:
        "200": {description: "For each rank, a list of src, tgt, n_best and pred_score; or status and error."}
        default: {$ref: "#/components/responses/Refusal"}
  /translator/models:
    get:
      summary: Lists the models (OpenNMT-py).
      responses:
        "200": {description: "A list of model_id, opt, models, loaded and timeout."}
        default: {$ref: "#/components/responses/Refusal"}
  /health:
    get:
      summary: Answers once the models are loaded. /translator/health is the same.
      responses: {"200": {description: The status ok.}}
  /metrics:
    get:
      summary: Counts for Prometheus.
      responses:
        "200": {description: Prometheus's text format.}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    key: {type: http, scheme: bearer, description: One of api_keys. DeepL-Auth-Key may replace Bearer.}
  schemas:
    Texts:
      oneOf: [{type: string}, {type: array, items: {type: string}}]
  responses:
    Refusal:
      description: "400, 403, 404, 413, 429 and 503 with Retry-After, 500 or 504."
      content:
        application/json:
          schema:
            properties: {status: {const: error}, error: {type: string}, message: {type: string}}
