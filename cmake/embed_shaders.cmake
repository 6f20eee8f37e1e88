# Writes OUTPUT, a C table of every .wgsl file under ROOT. For the web runtime, LEAVE_OUT is a pattern of names to skip,
# and COMPACT drops indents.
file(GLOB_RECURSE names RELATIVE "${ROOT}" "${ROOT}/*.wgsl")
if(LEAVE_OUT)
  list(FILTER names EXCLUDE REGEX "${LEAVE_OUT}")
endif()
set(arrays "")
set(entries "")
foreach(name IN LISTS names)
  string(MAKE_C_IDENTIFIER "${name}" symbol)
  file(READ "${ROOT}/${name}" source)
  # Comments only add to the size of the web runtime. Their lines stay, for the line numbers in errors.
  string(REGEX REPLACE " *//[^\n]*" "" source "${source}")
  if(COMPACT)
    string(REGEX REPLACE "\n +" "\n" source "${source}")
  endif()
  string(HEX "${source}" hex)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char ${symbol}[] = {${bytes}0};\n")
  string(APPEND entries "    {\"${name}\", (const char *)${symbol}},\n")
endforeach()
file(WRITE "${OUTPUT}"
  "#include \"wgsl/files.h\"\n${arrays}const wgsl_file wgsl_files[] = {\n${entries}    {0, 0},\n};\n")
