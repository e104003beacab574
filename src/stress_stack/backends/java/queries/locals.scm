[(block) (constructor_body) (for_statement) (switch_block)] @scope

(local_variable_declaration (variable_declarator name: (_) @local @declaration))
(enhanced_for_statement name: (_) @local body: (_) @within)
(catch_clause (catch_formal_parameter name: (_) @local) body: (_) @within)

(_ parameters: (_ (formal_parameter name: (_) @parameter)) body: (_) @within)
(lambda_expression parameters: (identifier) @parameter body: (_) @within)
(lambda_expression parameters: (inferred_parameters (identifier) @parameter) body: (_) @within)
