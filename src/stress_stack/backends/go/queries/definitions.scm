(function_declaration name: (_) @name) @function

(method_declaration receiver: (_) @owner name: (_) @name) @function

(type_declaration (_ name: (_) @name) @class)

(type_declaration
  (_ type: (struct_type (field_declaration_list) @body)) @class)

; A type begins at the word `type`, unless it is one of a group in brackets.
((type_declaration (_ name: (_)) @class) @start
  (#not-match? @start "^type\\s*\\("))
