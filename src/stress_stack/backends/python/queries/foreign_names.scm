; The names that reach into other code: attributes, keywords and whatever an import names.

(attribute attribute: (identifier) @name)
(keyword_argument name: (identifier) @name)
(keyword_pattern . (identifier) @name)

(import_statement (dotted_name (identifier) @name))
(import_from_statement (dotted_name (identifier) @name))
(future_import_statement (dotted_name (identifier) @name))
(relative_import (dotted_name (identifier) @name))
(aliased_import (dotted_name (identifier) @name))
