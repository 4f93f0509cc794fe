# shellcheck shell=bash
# The system packages that each command needs, and their installation.

# GROUP, how to tell that it is there, Debian's package
readonly PACKAGE_TABLE='
source  command:git          git
source  command:bzip2        bzip2
curl    command:curl         curl
curl    path:/etc/ssl/certs  ca-certificates
apt     command:dpkg-source  dpkg-dev
build   command:gcc          gcc
build   header:stdio.h       libc6-dev
build   command:make         make
build   command:ccache       ccache
build   command:bison        bison
build   command:flex         flex
build   command:pkg-config   pkg-config
build   command:prove        perl
build   perl:IPC::Run        libipc-run-perl
build   header:unicode/ucol.h       libicu-dev
build   header:readline/readline.h  libreadline-dev
build   header:zlib.h        zlib1g-dev
build   header:openssl/ssl.h libssl-dev
build   header:lz4.h         liblz4-dev
build   header:zstd.h        libzstd-dev
lint    command:clang-tidy   clang-tidy
lint    command:shellcheck   shellcheck
lint    command:perlcritic   libperl-critic-perl
lint    command:flake8       flake8
lint    command:mypy         mypy
models  command:spin         spin
models  command:gcc          gcc
models  header:stdio.h       libc6-dev
models  command:ccache       ccache
bench   command:python3      python3
bench   command:valgrind     valgrind
browser command:chromium     chromium
pooler  library:libevent-2.1.so  libevent-2.1-7
pooler  library:libcares.so  libc-ares2
dist    command:git          git
dist    command:unzip        unzip
deb     command:dpkg-buildpackage   dpkg-dev
deb     command:g++          build-essential
deb     command:dh           debhelper
deb     command:fakeroot     fakeroot
deb     path:/usr/share/doc/postgresql-server-dev-all  postgresql-server-dev-all
root    command:mmdebstrap   mmdebstrap
meson   command:meson        meson
meson   command:ninja        ninja-build
sgml    command:xmllint      libxml2-utils
sgml    path:/usr/share/xml/docbook/schema/dtd/4.5  docbook-xml
32bit   path:/usr/lib32/crt1.o  libc6-dev-i386
aarch64 command:aarch64-linux-gnu-gcc  gcc-aarch64-linux-gnu
aarch64 path:/usr/aarch64-linux-gnu/include/stdio.h  libc6-dev-arm64-cross
'

is_present() {
	local what=${1#*:}
	case $1 in
	command:*) command -v "$what" ;;
	path:*) test -e "$what" ;;
	library:*) [[ $(PATH=$PATH:/sbin ldconfig -p) == *"$what"* ]] ;;
	perl:*) perl "-M$what" -e 1 ;;
	header:*) echo "#include <$what>" | gcc -E -x c - ;;
	esac >/dev/null 2>&1
}

apt_install() {
	local install=(install -y --no-install-recommends --no-upgrade "$@")
	export DEBIAN_FRONTEND=noninteractive
	# One unreachable repository need not be the one that we want.
	apt-get update || true
	if [[ $(pg_lsclusters 2>/dev/null) == *online* && $(apt-get --simulate "${install[@]}") =~ Inst\ postgresql[^\ ]*\ \[ ]]; then
		die "this would upgrade PostgreSQL's packages, and so restart a running cluster" \
			"When that suits you, run: apt-get install $*"
	fi
	apt-get -o DPkg::Lock::Timeout=300 "${install[@]}"
}

# install_packages PACKAGE...: install them, or say how to.
install_packages() {
	command -v apt-get >/dev/null ||
		die "missing tools or libraries" "Install what Debian calls: $*"
	if ((EUID != 0)) || [[ ${INSTALL_PACKAGES:-yes} == no ]]; then
		die "missing system packages: $*" "Install them with: sudo apt-get install $*"
	fi
	step "Installing system packages: $*" "$CACHE/logs/packages.log" apt_install "$@"
}

# missing_packages GROUP...: print the packages that these groups lack.
missing_packages() {
	local group probe package missing=()
	while read -r group probe package; do
		if [[ -n $group && " $* " == *" $group "* && " ${missing[*]} " != *" $package "* ]] && ! is_present "$probe"; then
			missing+=("$package")
		fi
	done <<<"$PACKAGE_TABLE"
	echo "${missing[*]}"
}

# need GROUP... [server:MAJOR]: the last is Debian's server, with its headers.
need() {
	local missing group
	read -ra missing < <(missing_packages "$@")
	for group; do
		[[ $group == server:* ]] || continue
		[[ -x /usr/lib/postgresql/${group#*:}/bin/postgres ]] || missing+=("postgresql-${group#*:}")
		[[ -f /usr/include/postgresql/${group#*:}/server/postgres.h ]] || missing+=("postgresql-server-dev-${group#*:}")
	done
	((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

# Print the major version of the oldest packaged server that we support, installed or on offer.
debian_major() {
	local major
	for major in 15 16 17 18; do
		[[ ! -x /usr/lib/postgresql/$major/bin/postgres ]] || { echo "$major" && return; }
	done
	apt-cache depends postgresql 2>/dev/null | sed -nE 's/.*Depends: postgresql-(1[5-8])$/\1/p' | grep .
}

# need_debian_server MAJOR
need_debian_server() { need "server:$1"; }

# cache_program PACKAGE PROGRAM: take one program out of a Debian package.  Installing it would start a daemon.
cache_program() {
	local work=$SCRATCH/unpack-$1
	command -v apt-get >/dev/null && mkdir -p "$work" "$CACHE/programs" || return 1
	if ! env -C "$work" apt-get download "$1"; then
		((EUID == 0)) && [[ ${INSTALL_PACKAGES:-yes} != no ]] || return 1
		apt-get update || true
		env -C "$work" apt-get download "$1" || return 1
	fi
	dpkg-deb --fsys-tarfile "$work"/*.deb | tar -C "$work" -x --wildcards "./usr/*bin/$2" &&
		mv "$work"/usr/*bin/"$2" "$CACHE/programs/$2.$$" && mv "$CACHE/programs/$2.$$" "$CACHE/programs/$2"
}

# unpack_programs FOLDER PACKAGE:PROGRAM...: put each program in FOLDER, or fail if one is not to be had.
unpack_programs() {
	local folder=$1 item program path
	mkdir -p "$folder"
	for item in "${@:2}"; do
		program=${item#*:}
		path=$(command -v "$program") || path=$CACHE/programs/$program
		[[ -x $path ]] || cache_program "${item%:*}" "$program" || return 1
		cp "$path" "$folder" || return 1
	done
}
