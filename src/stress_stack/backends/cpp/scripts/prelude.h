/* What entry.h needs. It includes no C header, since the file's own feature macros come later. */
#define HUNT_ENTRY
#include <stddef.h>
#ifdef __cplusplus
#include <cstdint>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>
#define HUNT_LINKAGE extern "C"
#else
#define HUNT_LINKAGE
#endif

extern char *hunt_getenv(const char *) __asm__("getenv");
extern void hunt_exit(int) __asm__("_exit");

static void *hunt_held[32];
static int hunt_count;

static void *hunt_empty(size_t size) { return hunt_held[hunt_count++] = __builtin_calloc(1, size); }

static void hunt_release(void) {
    while (hunt_count) __builtin_free(hunt_held[--hunt_count]);
}

static void hunt_refused(void) {
    if (!hunt_getenv("HUNT_FINDINGS")) hunt_exit(86);
}
