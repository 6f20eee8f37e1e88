# Runs NPM in the current folder. The program is of use without its page, so a machine with no network still builds it.
execute_process(
  COMMAND "${NPM}" install --no-audit --no-fund --ignore-scripts --loglevel=error --fetch-retries=1
          --fetch-retry-mintimeout=1000 --fetch-timeout=60000
  RESULT_VARIABLE failure)
if(failure)
  file(REMOVE node_modules/.ready)
  message(WARNING "npm could not install the chat page's libraries, so `gunnel serve` will offer only its API. "
                  "The next build tries again, unless you configure with -DGUNNEL_PAGE=OFF.")
else()
  file(TOUCH node_modules/.ready)
endif()
