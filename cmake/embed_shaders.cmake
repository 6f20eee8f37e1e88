# Writes OUTPUT, a C table of every .wgsl file under ROOT.
file(GLOB_RECURSE names RELATIVE "${ROOT}" "${ROOT}/*.wgsl")
set(arrays "")
set(entries "")
foreach(name IN LISTS names)
  string(MAKE_C_IDENTIFIER "${name}" symbol)
  file(READ "${ROOT}/${name}" hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char ${symbol}[] = {${bytes}0};\n")
  string(APPEND entries "    {\"${name}\", (const char *)${symbol}},\n")
endforeach()
file(WRITE "${OUTPUT}"
  "#include \"wgsl/files.h\"\n${arrays}const wgsl_file wgsl_files[] = {\n${entries}    {0, 0},\n};\n")
