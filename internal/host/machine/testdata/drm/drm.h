// linux/kfd_ioctl.h includes drm/drm.h, which Debian does not install, only for these types.
#include <linux/types.h>
