# Writes OUTPUT, a C table of the files in ROOT. NODE first builds them from SOURCE, if that has its libraries.
if(NODE AND EXISTS "${SOURCE}/node_modules/.ready")
  execute_process(COMMAND "${NODE}" "${SOURCE}/build.js" --server "${ROOT}" COMMAND_ERROR_IS_FATAL ANY)
elseif(NODE)
  file(REMOVE_RECURSE "${ROOT}")
endif()

file(GLOB names RELATIVE "${ROOT}" "${ROOT}/*")
set(arrays "")
set(entries "")
foreach(name IN LISTS names)
  string(MAKE_C_IDENTIFIER "file_${name}" symbol)
  file(READ "${ROOT}/${name}" hex HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
  string(APPEND arrays "static const unsigned char ${symbol}[] = {${bytes}};\n")
  string(APPEND entries "    {\"${name}\", ${symbol}, sizeof ${symbol}},\n")
endforeach()
file(WRITE "${OUTPUT}"
  "#include \"server/page.h\"\n${arrays}const page_file page_files[] = {\n${entries}    {0, 0, 0},\n};\n")
