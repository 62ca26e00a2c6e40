/* Preloaded, it makes a disk slow: a sync takes 3.5 s, and a write to that file waits for it. */
#define _GNU_SOURCE
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int syncing = -1;

int fdatasync(int file) {
    if (access("slow", F_OK) == 0) {
        syncing = file;
        usleep(3500 * 1000);
        syncing = -1;
    }
    return 0;
}

ssize_t write(int file, const void *bytes, size_t count) {
    while (syncing == file) {
        usleep(1000);
    }
    return syscall(SYS_write, file, bytes, count);
}
