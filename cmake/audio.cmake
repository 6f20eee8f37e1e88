# The decoders of sound files, which the core does not need.
option(GUNNEL_AUDIO "Read WAV, FLAC, MP3 and Ogg files, with libsndfile, mpg123 and soxr" ON)
if(GUNNEL_AUDIO)
  pkg_check_modules(AUDIO_LIBRARIES IMPORTED_TARGET sndfile>=1.0.29 libmpg123>=1.32 soxr)
  if(NOT AUDIO_LIBRARIES_FOUND)
    message(FATAL_ERROR "sound files need libsndfile 1.0.29, mpg123 1.32 and soxr; install them, or set GUNNEL_AUDIO=OFF")
  endif()
  target_link_libraries(gunnel_core PUBLIC PkgConfig::AUDIO_LIBRARIES)
else()
  set_source_files_properties(src/audio/recording.c src/audio/sndfile.c src/audio/mp3.c src/audio/wrappers.c
                              PROPERTIES HEADER_FILE_ONLY ON)
  set_source_files_properties(src/audio/public.c PROPERTIES COMPILE_DEFINITIONS GNL_WITHOUT_AUDIO)
endif()
