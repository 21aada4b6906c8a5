foreach(module support ir loops text chat grammar ops formats hub host autodiff plan model runtime language generate
    encode einsum train api compat)
  add_subdirectory(${module})
endforeach()
