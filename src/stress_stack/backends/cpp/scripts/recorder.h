/* It includes nothing, since the file's own feature macros come later. */
#pragma once
#pragma GCC system_header

extern int hunt_open(const char *, int, ...) __asm__("open");
extern int hunt_close(int) __asm__("close");
extern int hunt_print(int, const char *, ...) __asm__("dprintf");
extern long hunt_write(int, const void *, unsigned long) __asm__("write");

static __inline__ int hunt_record(const void *data, unsigned long size) {
    static int count;
    /* 02101 is O_WRONLY | O_CREAT | O_APPEND. */
    int file = data && size <= 65536 && count++ < 5000 ? hunt_open("@RECORD@", 02101, 0666) : -1;
    if (file < 0) return 0;
    hunt_print(file, "b%lu\n", size);
    hunt_write(file, data, size);
    return hunt_close(file);
}
