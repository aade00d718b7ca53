# Frit builds without MPI, and loads it at run time. The tests of several processes and hosts need these.
# They are added as the whole build is configured, so the demo does without them.

need_mpi() { need_packages libopenmpi-dev openmpi-bin iproute2; }
before_configure+=(need_mpi)
