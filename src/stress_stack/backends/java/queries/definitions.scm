[
  (class_declaration name: (_) @name)
  (interface_declaration name: (_) @name)
  (enum_declaration name: (_) @name)
  (record_declaration name: (_) @name)
  (annotation_type_declaration name: (_) @name)
] @class

[
  (method_declaration name: (_) @name parameters: (_) @mark)
  (constructor_declaration name: (_) @name parameters: (_) @mark)
  (compact_constructor_declaration name: (_) @name)
] @function

([
  (class_declaration (modifiers "private" @private))
  (enum_declaration (modifiers "private" @private))
  (record_declaration (modifiers "private" @private))
] @class)

([
  (method_declaration (modifiers "private" @private))
  (constructor_declaration (modifiers "private" @private))
] @function)

((method_declaration (modifiers (_ name: (_) @test))) @function
  (#match? @test "(^|\\.)((Parameterized|Repeated)?Test|TestFactory|TestTemplate)$"))
