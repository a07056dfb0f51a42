"""The JSON Schema of `ab.yaml`, which gives editors completion and help."""

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core.core_schema import CoreSchema, WithDefaultSchema

from ab_assets.config.models import Config
from ab_assets.documents import Document
from ab_assets.metrics.kinds import KINDS


class _AsTyped(GenerateJsonSchema):
    def default_schema(self, schema: WithDefaultSchema) -> JsonSchemaValue:
        """The models hold their defaults parsed, which is not how they would be typed."""
        return self.generate_inner(schema["schema"])

    def field_title_should_be_set(self, schema: CoreSchema) -> bool:
        return False


def config_schema() -> Document:
    schema = Config.model_json_schema(schema_generator=_AsTyped)
    schema["$defs"]["MetricConfig"]["properties"]["kind"]["enum"] = list(KINDS)
    return {"$schema": _AsTyped.schema_dialect, **schema, "title": "ab.yaml"}
