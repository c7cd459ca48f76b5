# scripts/package builds this. The versions follow environment.yml and scripts/environments/cuda.yml.
context:
  cuda: ${{ env.get("ONMT_PRESET", default="release") == "cuda" }}

package:
  name: onmt
  version: 0.1.0

source:
  path: ../..

build:
  string: ${{ "cuda" if cuda else "cpu" }}_0
  script:
    - cmake -G Ninja -B build $CMAKE_ARGS -DCMAKE_BUILD_TYPE=Release -DONMT_BUILD_TESTS=OFF
    - cmake --build build --target installed --parallel $CPU_COUNT
    - cmake --install build --strip

requirements:
  build:
    - cmake 4.*
    - ninja
    - pkg-config
    - sysroot_linux-64 2.28.*
    - if: cuda
      then: [gxx_linux-64 14.*, cuda-nvcc 13.*]
      else: gxx_linux-64 16.2.*
  host:
    - if: cuda
      then:
        - libtorch 2.10.0.* cuda130*
        - cuda-cudart-dev
        - cuda-nvrtc-dev
        - cuda-nvtx-dev
        - libcublas-dev
        - libcusparse-dev
        - libcusolver-dev
        - nccl
      else: libtorch 2.14.1.* cpu_mkl*
    - onednn 3.13.*
    - openmpi 5.0.*
    - libhwy 1.4.*
    - libsentencepiece 0.2.1.*
    - yaml-cpp 0.8.*
    - cli11 2.7.*
    - fmt 12.1.*
    - nlohmann_json 3.*
    - zlib 1.3.*
    - libzip 1.*
    - libcurl 8.*
    - openssl 3.*
    - libarchive 3.*
    - libparquet * *cpu
    - zstd 1.5.*
    - liblzma-devel 5.*
    - expat 2.*
    - libxml2-devel 2.15.*
    - cmark-gfm 0.29.*
    - cpp-httplib 0.43.*
    - libgettextpo-devel 0.25.*
    - icu 78.*
    - libabseil
    - libprotobuf
    - xxhash 0.8.*
    - simdutf
  run:
    - libtorch * ${{ "cuda130*" if cuda else "cpu_mkl*" }}
    - libsentencepiece 0.2.1.*

tests:
  - script:
      - $PREFIX/libexec/onmt/synthetic-corpus corpora/synthetic
      - onmt-preprocess -config $PREFIX/share/onmt/config-examples/quickstart.yaml
      - onmt-train -config $PREFIX/share/onmt/config-examples/quickstart.yaml -train_steps 20 -device cpu -world_size 2
      - onmt-translate -model run/quickstart/model -src corpora/synthetic/test.src -output translated

about:
  summary: Command-line tools for neural machine translation in the OpenNMT style
