// A program that uses no GPU. It prints the variables that it is asked for, and checks what dlsym finds.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

// RTLD_NEXT counts from the caller. From softwave's library, it would pass over that library's getenv.
static int dlsym_works(void) {
  void* libc = dlopen("libc.so.6", RTLD_NOW);
  return dlsym(RTLD_NEXT, "getenv") == (void*)getenv && dlsym(libc, "puts") && !dlerror() && !dlsym(libc, "hipMalloc") && dlerror();
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) printf("%s;", getenv(argv[i]) ?: "unset");
  return !dlsym_works();
}
