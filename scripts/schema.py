"""Print the scene's JSON Schema as the package ships it."""

import json

from rayfarm_core.scene import json_schema

print(json.dumps(json_schema(), indent=1))
