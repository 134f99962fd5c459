# shellcheck shell=bash
# Finds database servers, Java, linters, PyMySQL and Chromium, and puts missing ones in a cache folder, without root.
# Source this file. src/sandbox/installation.rs looks for servers in the same places.

cache=${FLATLOAD_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/flatload}
[[ $cache == /* ]] || cache=$PWD/$cache
# Absolute, so that it means the same after a change of directory.
export FLATLOAD_CACHE=$cache

say() { printf '%s\n' "$*" >&2; }

has() { command -v "$1" >/dev/null; }

# has_server mysql|mariadb
has_server() {
    local folders folder server kind
    IFS=: read -ra folders <<<"$PATH:/usr/sbin:/usr/libexec:/usr/local/sbin:/usr/local/mysql/bin:/opt/homebrew/bin"
    for folder in "${folders[@]}" "$cache/mariadb/usr/sbin" "$cache/mysql/bin"; do
        for server in "$folder/mariadbd" "$folder/mysqld"; do
            [[ -x $server ]] || continue
            case $(with_libraries "${folder%/usr/sbin}" "$server" --no-defaults --version 2>/dev/null) in
                *' Ver '*MariaDB*) kind=mariadb ;;
                *' Ver '*) kind=mysql ;;
                *) continue ;;
            esac
            [[ $kind != "$1" ]] || return 0
        done
    done
    return 1
}

# with_libraries ROOT COMMAND...: runs it with the libraries that unpack_debian put under ROOT.
with_libraries() {
    LD_LIBRARY_PATH=$1/libraries${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH} "${@:2}"
}

# provide_server mysql|mariadb: succeeds when that server is there or could be installed.
provide_server() {
    has_server "$1" && return
    case $1 in
        mariadb) has apt-get && into_cache mariadb unpack_debian mariadb-server-core mariadb-client-core ;;
        mysql) has micromamba && into_cache mysql create_conda mysql-server=8.4 ;;
    esac && has_server "$1"
}

# provide_release mysql-8.0|mysql-9|mariadb-11: the same for another release. It prints the folder of its server.
provide_release() {
    local folder=$cache/$1/bin
    [[ $1 != mariadb-* ]] || folder=$cache/$1/usr/sbin
    [[ -d $folder ]] || case $1 in
        mysql-*) has micromamba && into_cache "$1" create_conda "mysql-server=${1#mysql-}" ;;
        mariadb-11) has apt-get && into_cache "$1" unpack_debian_release trixie mariadb-server-core mariadb-client-core ;;
    esac && echo "$folder"
}

# provide_galera: the same for the library that makes MariaDB a node of a cluster. FLATLOAD_TEST_GALERA is then its path.
provide_galera() {
    local library=usr/lib/galera/libgalera_smm.so
    if [[ -e /$library ]]; then
        export FLATLOAD_TEST_GALERA=/$library
    elif [[ -d $cache/galera ]] || { has apt-get && into_cache galera unpack_debian galera-4; }; then
        export FLATLOAD_TEST_GALERA=$cache/galera/$library
    else
        return 1
    fi
}

# provide_linter NAME: the same, and leaves it on the PATH.
provide_linter() {
    "$1" --version &>/dev/null && return
    local folder=$cache/$1
    if [[ ! -d $folder ]]; then
        case $1 in
            shellcheck) has apt-get && into_cache "$1" unpack_debian "$1" ;;
            # Its makers publish no package for Python, so it comes from conda-forge.
            actionlint) false ;;
            *) python3 -m pip --version &>/dev/null && into_cache "$1" install_python "$1" ;;
        esac || { has micromamba && into_cache "$1" create_conda "$1"; } || return
    fi
    PATH=$folder/bin:$folder/usr/bin:$PATH
    "$1" --version &>/dev/null
}

# provide_emulator: the same for what the Oracle emulator is built with.
provide_emulator() { provide_java && provide_jar h2 libh2-java; }

provide_java() {
    has_java && return
    [[ -d $cache/java ]] || { has micromamba && into_cache java create_conda 'openjdk>=17'; } || return
    PATH=$cache/java/bin:$PATH
    has_java
}

has_java() { javac --release 17 --version &>/dev/null; }

# provide_jar NAME DEBIAN_PACKAGE: the same for a Java library.
provide_jar() {
    [[ -n $(jars "$1" "$1") ]] || { has apt-get && into_cache "$1" unpack_debian "$2"; }
}

# jars NAME LIBRARY...: prints the class path of those libraries, each from the cache's folder NAME or the system.
jars() {
    local library folder found=()
    for library in "${@:2}"; do
        for folder in "$cache/$1/usr/share/java" /usr/share/java; do
            if [[ -e $folder/$library.jar ]]; then
                found+=("$folder/$library.jar")
                break
            fi
        done
    done
    (IFS=: && echo "${found[*]}")
}

# Debian's launcher looks for the libraries only in the system's folder.
run_checkstyle() {
    java -cp "$(jars checkstyle checkstyle antlr antlr4-runtime commons-beanutils commons-collections3 \
        commons-logging guava picocli reflections javassist Saxon-HE)" com.puppycrawl.tools.checkstyle.Main "$@"
}

# provide_pymysql: the same for a Python that can run the scripts in bench/. Run them through with_pymysql.
provide_pymysql() {
    has_pymysql && return
    if has_recent_python; then
        { python3 -m pip --version &>/dev/null && into_cache pymysql install_python pymysql; } ||
            { has apt-get && into_cache pymysql unpack_debian python3-pymysql; }
    fi
    has_pymysql || { has micromamba && into_cache pymysql create_conda 'python>=3.11' pymysql && has_pymysql; }
}

has_recent_python() { python3 -c 'import sys; sys.exit(sys.version_info < (3, 11))' &>/dev/null; }

has_pymysql() { with_pymysql has_recent_python && with_pymysql python3 -c 'import pymysql' &>/dev/null; }

# with_pymysql COMMAND...: runs it with whatever provide_pymysql installed, by conda, pip or apt.
with_pymysql() {
    local folder=$cache/pymysql
    PATH=$folder/bin:$PATH \
        PYTHONPATH=$folder/packages:$folder/usr/lib/python3/dist-packages${PYTHONPATH:+:$PYTHONPATH} "$@"
}

# provide_chromium: the same for Chromium. FLATLOAD_TEST_CHROMIUM is then the path of a program that starts it.
provide_chromium() {
    local own=$cache/chromium/bin/chromium
    use_chromium "${FLATLOAD_TEST_CHROMIUM:-}" chromium chromium-browser "$own" ||
        { has apt-get && into_cache chromium unpack_chromium && use_chromium "$own"; }
}

# use_chromium PROGRAM...: takes the first that starts.
use_chromium() {
    local program
    for program; do
        if "$program" --version &>/dev/null; then
            FLATLOAD_TEST_CHROMIUM=$(command -v "$program")
            export FLATLOAD_TEST_CHROMIUM
            return
        fi
    done
    unset FLATLOAD_TEST_CHROMIUM
    return 1
}

# into_cache NAME INSTALLER ARGUMENT...
# The installer fills ./root in a scratch folder. One rename then publishes it, so nothing is ever half there.
into_cache() {
    # The installers read `target` when they have to write their final place into files.
    local target=$cache/$1 staging
    if [[ -e $target ]]; then
        say "$target does not work. Remove it to have it installed again."
        return 1
    fi
    say "Installing $1 into $target"
    mkdir -p "$cache" && staging=$(mktemp -d "$cache/.installing-XXXXXX") || return
    (
        trap 'rm -rf "$staging"' EXIT
        trap 'exit 130' HUP INT TERM
        cd "$staging" || exit
        if ! "${@:2}" >log 2>&1; then
            say "Could not install $1:"
            tail -n 15 log >&2
            exit 1
        fi
        # Moved into the parent: if another run got there first, this fails instead of nesting inside it.
        mv root "$1" && { mv "$1" "$cache/" 2>/dev/null || [[ -d $target ]]; }
    )
}

# unpack_debian PACKAGE...: those packages, and whichever of their dependencies the machine lacks.
unpack_debian() {
    if ! download_debian "$@"; then
        # The system's package lists are missing or stale, and only root may refresh them.
        rm -f ./*.deb
        download_with_own_lists "$@" || return
    fi
    extract_debian
}

# unpack_debian_release CODENAME PACKAGE...: those packages from another release of Debian, with all their dependencies.
# Their programs need that release's C library, so each is started through its loader.
unpack_debian_release() {
    local mirror loader program
    mirror=$(apt-get --print-uris update | sed -n "s|^'\(.*/debian\)/dists/.*|\1|p" | head -n 1)
    [[ -n $mirror ]] || { say "This machine's packages do not come from Debian."; return 1; }
    mkdir -p apt/none && touch apt/status || return
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $1 main" >apt/sources.list
    printf '%s\n' "Dir::Etc::SourceList \"$PWD/apt/sources.list\";" "Dir::Etc::SourceParts \"$PWD/apt/none\";" \
        "Dir::State::Status \"$PWD/apt/status\";" >apt/config
    download_with_own_lists "${@:2}" && extract_debian && mkdir root/programs || return
    loader=$(cd root && echo libraries/ld-linux*)
    for program in root/usr/{bin,sbin}/*; do
        [[ -f $program && ! -L $program && $(head -c 4 "$program") == $'\x7fELF' ]] || continue
        mv "$program" root/programs/ || return
        printf '#!/usr/bin/env bash\nexec %q --library-path %q %q "$@"\n' \
            "$target/$loader" "$target/libraries" "$target/programs/${program##*/}" >"$program"
        chmod +x "$program"
    done
}

# download_with_own_lists PACKAGE...
download_with_own_lists() {
    mkdir -p apt/lists/partial apt/cache || return
    printf '%s\n' "Dir::State::Lists \"$PWD/apt/lists\";" "Dir::Cache \"$PWD/apt/cache\";" \
        '#clear APT::Update::Post-Invoke;' '#clear APT::Update::Post-Invoke-Success;' >>apt/config
    apt-get -c apt/config update && download_debian -c=apt/config "$@"
}

extract_debian() {
    local file
    for file in ./*.deb; do
        dpkg-deb --extract "$file" root || return
    done
    mkdir root/libraries || return
    # libpulse looks for its own part only where root would have put it.
    for file in root/{,usr/}lib/*/*.so.* root/usr/lib/*/pulseaudio/*.so; do
        [[ ! -e $file ]] || ln -sf "../${file#root/}" root/libraries/ || return
    done
}

# Debian's launcher, and its list of fonts, name only the system's folders.
unpack_chromium() {
    unpack_debian chromium fonts-dejavu-core && mkdir root/bin || return
    cat >root/fonts.conf <<'END'
<fontconfig>
  <include ignore_missing="yes">/etc/fonts/fonts.conf</include>
  <dir prefix="relative">usr/share/fonts</dir>
  <cachedir prefix="xdg">fontconfig</cachedir>
</fontconfig>
END
    printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q FONTCONFIG_FILE=%q exec %q "$@"\n' \
        "$target/libraries" "$target/fonts.conf" "$target/usr/lib/chromium/chromium" >root/bin/chromium
    chmod +x root/bin/chromium
}

# download_debian [APT_OPTION] PACKAGE...
download_debian() {
    local plan missing
    plan=$(LC_ALL=C apt-get --simulate --no-install-recommends install "$@") || return
    # "Inst NAME (" is a new package. An upgrade has its old version in between, and could be libc.
    mapfile -t missing < <(awk '$1 == "Inst" && $3 ~ /^\(/ { print $2 }' <<<"$plan")
    apt-get download "$@" "${missing[@]}"
}

create_conda() {
    micromamba create --yes --root-prefix "$PWD/mamba" --prefix "$PWD/root" --relocate-prefix "$target" \
        --override-channels -c conda-forge "$@"
}

# Not a virtual environment, because one cannot be renamed.
install_python() {
    python3 -m pip install --target root/packages "$1" && mkdir root/bin || return
    printf '#!/usr/bin/env bash\nPYTHONPATH=%q exec python3 -m %q "$@"\n' "$target/packages" "$1" >"root/bin/$1"
    chmod +x "root/bin/$1"
}
