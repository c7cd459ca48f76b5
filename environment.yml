# The build and test environment. scripts/lib/environment.sh installs it into .env/build.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=16.2
  - cmake=4
  - ninja=1
  - ccache=4
  - pkg-config
  - libtorch=2.14.1=cpu_mkl*
  - onednn=3.13
  - openmpi=5.0
  - libhwy=1.4
  - libsentencepiece=0.2.1
  - yaml-cpp=0.8
  - cli11=2.7
  - fmt=12.1
  - nlohmann_json=3
  - zlib=1.3
  - zstd=1.5
  - liblzma-devel=5
  - expat=2
  - icu=78
  - libabseil
  - libprotobuf
  - xxhash=0.8
  - simdutf
  - catch2=3.16
  - libiconv
