# Writes page.c: the chat page that `gunnel serve` offers, so that the program needs no files beside it.
option(GUNNEL_PAGE "Build the chat page into the program; needs Node and npm" ON)
set(page ${PROJECT_SOURCE_DIR}/web/page)
set(embed_page ${CMAKE_COMMAND} -DOUTPUT=page.c)
set(embed_script ${PROJECT_SOURCE_DIR}/cmake/embed_page.cmake)

find_program(NODE node)
find_program(NPM NAMES npm.cmd npm)
if(GUNNEL_PAGE AND NODE AND NPM)
  execute_process(COMMAND ${NODE} -p process.versions.node OUTPUT_VARIABLE node_version OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()
if(NOT node_version VERSION_GREATER_EQUAL 18.3)
  if(GUNNEL_PAGE)
    message(WARNING "Without Node 18.3 and npm, `gunnel serve` has no chat page. -DGUNNEL_PAGE=OFF silences this.")
  endif()
  add_custom_command(OUTPUT page.c DEPENDS ${embed_script}
    COMMAND ${embed_page} -DROOT=${page}/absent -P ${embed_script})
  return()
endif()

# The same install, and the same mark of it, as in web/page/page.mk.
add_custom_command(OUTPUT ${page}/node_modules/.ready DEPENDS ${page}/package.json WORKING_DIRECTORY ${page} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DNPM=${NPM} -P ${PROJECT_SOURCE_DIR}/cmake/install_page.cmake
  COMMENT "Installing the chat page's libraries with npm (-DGUNNEL_PAGE=OFF builds without the page)")

file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS ${page}/src/*.ts ${page}/styles/*.css)
add_custom_command(OUTPUT page.c VERBATIM
  DEPENDS ${page_sources} ${page}/index.html ${page}/icon.svg ${page}/build.js ${page}/node_modules/.ready ${embed_script}
  COMMAND ${embed_page} -DNODE=${NODE} -DSOURCE=${page} -DROOT=${CMAKE_CURRENT_BINARY_DIR}/page -P ${embed_script})
