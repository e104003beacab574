# FORWARD: `recipe_edition(language)` is now `language.tool_versions`
from operator import attrgetter

recipe_edition = attrgetter("tool_versions")  # FORWARD
