# A backend's entry point must run on any CPU, so it is not optimised together with the kernels.
%global _lto_cflags %{nil}
# Backends and the MPI module are loaded by path.
%global __provides_exclude_from ^%{_libdir}/ckernel/

%global about %{expand:
ckernel runs and trains transformer language models on CPUs. Its kernels come
from backends, which are chosen at load time by data type and CPU features.}

Name:           ckernel
Version:        0.2.0
Release:        1%{?dist}
Summary:        Transformer engine for CPUs
# The code tables of GGUF's IQ types are the ggml authors', under the MIT licence.
License:        Apache-2.0 AND MIT
# git archive --prefix=ckernel-VERSION/ -o ckernel-VERSION.tar.gz HEAD
Source:         %{name}-%{version}.tar.gz

# Model files are read in place, which takes a 64-bit little-endian CPU.
ExcludeArch:    %{ix86} %{arm} s390x

BuildRequires:  boost-devel >= 1.81
BuildRequires:  cmake >= 3.25
BuildRequires:  cmake(fmt)
BuildRequires:  gcc-c++ >= 12
BuildRequires:  libcsv-devel
BuildRequires:  openmpi-devel
BuildRequires:  pkgconfig(hwloc) >= 2.8
BuildRequires:  pkgconfig(libcrypto) >= 3.0
BuildRequires:  pkgconfig(libcurl) >= 7.85
BuildRequires:  pkgconfig(libedit)
BuildRequires:  pkgconfig(libpcre2-8) >= 10.40
BuildRequires:  pkgconfig(libutf8proc)
BuildRequires:  systemd-rpm-macros
BuildRequires:  python3-devel >= 3.11
BuildRequires:  tbb-devel
Requires:       %{name}-backend-scalar%{?_isa} = %{version}-%{release}
%ifarch x86_64
Recommends:     %{name}-backend-amx%{?_isa}
Recommends:     %{name}-backend-avx2%{?_isa}
Recommends:     %{name}-backend-avx512%{?_isa}
%endif
%ifarch aarch64
Recommends:     %{name}-backend-neon%{?_isa}
%endif

%description %{about}

This package has the library with the C API.

%package devel
Summary:        Development files for ckernel
Requires:       %{name}%{?_isa} = %{version}-%{release}

%description devel %{about}

This package has the headers for programs and backends, the CMake package and
the pkg-config file.

%package tools
Summary:        Commands that run and train transformer models on CPUs
Requires:       %{name}-backend-scalar%{?_isa} = %{version}-%{release}
%ifarch x86_64
Recommends:     %{name}-backend-amx%{?_isa}
Recommends:     %{name}-backend-avx2%{?_isa}
Recommends:     %{name}-backend-avx512%{?_isa}
%endif
%ifarch aarch64
Recommends:     %{name}-backend-neon%{?_isa}
%endif
Recommends:     %{name}-backend-hlir%{?_isa}
Suggests:       %{name}-mpi%{?_isa}

%description tools %{about}

This package has the commands ckrun, ckserve, cktrain, ckgraph, ckbench and
ckconform, a systemd unit for the server, the manual and the JSON Schemas.

%package -n python3-ckernel-llm
Summary:        Python package for ckernel
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       python3-cffi
Requires:       python3-numpy

%description -n python3-ckernel-llm %{about}

This package has the module ckernel_llm, which generates, scores, embeds and
reranks.

%package compat
Summary:        C-Kernel-Engine's functions, on ckernel
Requires:       %{name}-backend-scalar%{?_isa} = %{version}-%{release}
%ifarch x86_64
Recommends:     %{name}-backend-amx%{?_isa}
Recommends:     %{name}-backend-avx2%{?_isa}
Recommends:     %{name}-backend-avx512%{?_isa}
%endif
%ifarch aarch64
Recommends:     %{name}-backend-neon%{?_isa}
%endif

%description compat %{about}

This package has the library with C-Kernel-Engine's IR v2 and bf16 functions.

%package compat-devel
Summary:        Development files for ckernel-compat
Requires:       %{name}-compat%{?_isa} = %{version}-%{release}
Requires:       %{name}-devel%{?_isa} = %{version}-%{release}

%description compat-devel %{about}

This package has the files for building against C-Kernel-Engine's IR v2 and
bf16 functions.

%package mpi
Summary:        Training with ckernel on several machines
Requires:       %{name}-tools%{?_isa} = %{version}-%{release}
Requires:       openmpi%{?_isa}

%description mpi %{about}

This package has the module that cktrain and ckrun load under mpirun.

%package backend-scalar
Summary:        Portable backend for ckernel

%description backend-scalar %{about}

This backend has every operation, and runs on any CPU.

%package backend-hlir
Summary:        HLIR and StableHLO backend for ckernel
Requires:       %{name}-backend-scalar%{?_isa} = %{version}-%{release}

%description backend-hlir %{about}

With this backend, "ckgraph emit" writes a model as a program for Enflame's
HLIR Builder, or as StableHLO.

%ifarch x86_64
%package backend-avx2
Summary:        AVX2 backend for ckernel
Requires:       %{name}-backend-scalar%{?_isa} = %{version}-%{release}

%description backend-avx2 %{about}

This backend is for CPUs with AVX2, FMA and F16C. Others ignore it.

%package backend-avx512
Summary:        AVX-512 backend for ckernel
Requires:       %{name}-backend-scalar%{?_isa} = %{version}-%{release}

%description backend-avx512 %{about}

This backend is for CPUs with AVX-512. Others ignore it.

%package backend-amx
Summary:        AMX backend for ckernel
Requires:       %{name}-backend-scalar%{?_isa} = %{version}-%{release}

%description backend-amx %{about}

This backend is for CPUs with Intel's Advanced Matrix Extensions. Others
ignore it.
%endif

%ifarch aarch64
%package backend-neon
Summary:        NEON backend for ckernel
Requires:       %{name}-backend-scalar%{?_isa} = %{version}-%{release}

%description backend-neon %{about}

This backend is for any 64-bit Arm CPU, and uses the dot product and i8mm
extensions where there are any.
%endif

%prep
%autosetup

%build
%{_openmpi_load}
%cmake -DBUILD_TESTING=OFF -DCKERNEL_PYTHON_DIR=%{python3_sitearch} -DCMAKE_REQUIRE_FIND_PACKAGE_MPI=ON
%cmake_build
%{_openmpi_unload}

%install
%cmake_install
install -Dpm 644 -t %{buildroot}%{_unitdir} packaging/systemd/ckserve.service
install -Dpm 600 -t %{buildroot}%{_sysconfdir}/ckernel packaging/systemd/ckserve.env

# The test suite would double the build. This checks what the packaging flags could break.
%check
%{buildroot}%{_bindir}/ckconform --suite small
%{buildroot}%{_bindir}/ckrun tests/fixtures/models/llama --tokens 1,2,3 --max-tokens 4

%post tools
%systemd_post ckserve.service

%preun tools
%systemd_preun ckserve.service

%postun tools
%systemd_postun_with_restart ckserve.service

%files
%license LICENSE NOTICE
%{_libdir}/libckernel.so.1{,.*}

%files devel
%doc examples/generate.c plugins/example plugins/fast_linear
%{_includedir}/ckernel/
%{_libdir}/libckernel.so
%dir %{_libdir}/cmake/ckernel
%{_libdir}/cmake/ckernel/ckernelConfig*.cmake
%{_libdir}/cmake/ckernel/ckernelTargets*.cmake
%{_libdir}/pkgconfig/ckernel.pc

%files tools
%doc CHANGELOG.md README.md docs packaging/nginx/ckserve.conf
%dir %{_sysconfdir}/ckernel
%config(noreplace) %{_sysconfdir}/ckernel/ckserve.env
%{_unitdir}/ckserve.service
%{_bindir}/ck{bench,conform,graph,run,serve,train}
%{_mandir}/man1/ck{bench,conform,graph,run,serve,train}.1*
%{_datadir}/ckernel/
%{bash_completions_dir}/ck{bench,conform,graph,run,serve,train}
%{fish_completions_dir}/ck{bench,conform,graph,run,serve,train}.fish
%{zsh_completions_dir}/_ckernel

%files -n python3-ckernel-llm
%{python3_sitearch}/ckernel_llm/
%{python3_sitearch}/ckernel_llm-%{version}.dist-info/

%files compat
%{_libdir}/libckernel_compat.so.1{,.*}

%files compat-devel
%{_includedir}/ckernel_{bf16,ir_v2}.h
%{_libdir}/libckernel_compat.so
%{_libdir}/cmake/ckernel/ckernelCompatTargets*.cmake
%{_libdir}/pkgconfig/ckernel-compat.pc

%files mpi
%{_libdir}/ckernel/mpi.so

%files backend-scalar
%license LICENSE NOTICE
%dir %{_libdir}/ckernel
%dir %{_libdir}/ckernel/backends
%{_libdir}/ckernel/backends/scalar.so

%files backend-hlir
%{_libdir}/ckernel/backends/hlir.so

%ifarch x86_64
%files backend-avx2
%{_libdir}/ckernel/backends/avx2.so

%files backend-avx512
%{_libdir}/ckernel/backends/avx512.so

%files backend-amx
%{_libdir}/ckernel/backends/amx.so
%endif

%ifarch aarch64
%files backend-neon
%{_libdir}/ckernel/backends/neon.so
%endif

%changelog
* Thu Dec 31 2026 Ckernel maintainers <maintainers@users.noreply.ckernel.example> - 0.2.0-1
- New upstream release, with ckserve, the Python package and the neon backend

* Fri Dec 25 2026 Ckernel maintainers <maintainers@users.noreply.ckernel.example> - 0.1.0-1
- First packages
