// How functions cross between the module and JavaScript.
#pragma once

#ifdef __wasm__
#define IMPORT(name) __attribute__((import_module("host"), import_name(#name))) host_##name
#else
#define IMPORT(name) host_##name // for tests/dawn/piped_host.c
#endif

#define EXPORT(name) __attribute__((export_name(#name))) name

void IMPORT(notice)(const char *message);
double IMPORT(local_time)(void);
