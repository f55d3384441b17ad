#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>

// Open file description locks belong to a descriptor, not a process. glibc names them only under _GNU_SOURCE, which
// a module's header cannot set; the numbers are the kernel's, the same on every architecture.
enum { TIDEMARK_OFD_GETLK = 36, TIDEMARK_OFD_SETLK = 37, TIDEMARK_OFD_SETLKW = 38 };

static inline int tidemark_lock_byte(int descriptor, int command, struct flock *lock) {
    return fcntl(descriptor, command, lock);
}

static inline int tidemark_terminal_columns(int descriptor) {
    struct winsize size;
    return ioctl(descriptor, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
}
