[
  (block)
  (if_statement)
  (for_statement)
  (expression_switch_statement)
  (type_switch_statement)
  (expression_case)
  (type_case)
  (default_case)
  (communication_case)
] @scope

; A receiver and named results count as parameters.
(function_declaration (parameter_list (_ (identifier) @parameter)) body: (_) @within)
(method_declaration (parameter_list (_ (identifier) @parameter)) body: (_) @within)
(func_literal (parameter_list (_ (identifier) @parameter)) body: (_) @within)

; The field `name` would match only the first of several names.
(var_spec (identifier) @local) @declaration
(const_spec (identifier) @local) @declaration
(short_var_declaration left: (expression_list (identifier) @local)) @declaration
(range_clause left: (expression_list (identifier) @local) ":=") @declaration
(receive_statement left: (expression_list (identifier) @local) ":=") @declaration

; In `switch x := x.(type) {`, the new `x` is seen only after the brace.
(type_switch_statement alias: (expression_list (_) @local) "{" @declaration)
