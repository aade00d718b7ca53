# Only Level Zero's headers are needed to build: its loader is loaded at run time.
find_path(FRIT_XPU_INCLUDE level_zero/ze_api.h)
frit_add_gpu(xpu "${FRIT_XPU_INCLUDE}" "the headers of Level Zero")
