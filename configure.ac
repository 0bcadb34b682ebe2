AC_PREREQ([2.69])
AC_INIT([postern], [0.2.0])
AC_CONFIG_SRCDIR([src/base/str.h])
AC_CONFIG_AUX_DIR([build-aux])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
PKG_PROG_PKG_CONFIG
AC_CHECK_HEADER([linux/netlink.h], [], [AC_MSG_ERROR([postern needs Linux and its headers])])

PKG_CHECK_MODULES([DEPS], [libevent_core >= 2.1.12 openssl >= 3.0 libcares >= 1.18 lmdb yaml-0.1
                           jansson libidn2 zlib libpcre2-8 libnghttp2 libseccomp >= 2.5
                           libmnl libevent_extra], [],
  [AC_MSG_ERROR([$DEPS_PKG_ERRORS
On Debian or Ubuntu, "contrib/dev deps" installs the libraries.])])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

dnl Only postern-fleet loads the NATS library.
PKG_CHECK_MODULES([NATS], [libnats >= 3.4], [have_nats=yes],
  [have_nats=no; AC_MSG_WARN([without libnats, this build cannot be part of a fleet])])
AM_CONDITIONAL([HAVE_NATS], [test "$have_nats" = yes])

dnl libpg_query is loaded only by a broker that needs it, so its name at run time is noted here.
AC_CACHE_CHECK([for libpg_query], [postern_cv_pg_query], [
  saved_LIBS=$LIBS
  LIBS="-lpg_query $LIBS"
  AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <pg_query.h>]], [[pg_query_parse("");]])],
    [postern_cv_pg_query=$(${READELF:-readelf} -d conftest$EXEEXT | grep -o 'libpg_query@<:@.a-z0-9@:>@*')])
  : "${postern_cv_pg_query:=no}"
  LIBS=$saved_LIBS])
AS_IF([test "$postern_cv_pg_query" = no],
  [AC_MSG_WARN([without a shared libpg_query, this build has no SQL rules])],
  [AC_DEFINE_UNQUOTED([PG_QUERY_LIBRARY], ["$postern_cv_pg_query"], [The SQL parser's library.])])

dnl POSTERN_CFLAG(FLAG) adds a flag that not every compiler or processor has.
AC_DEFUN([POSTERN_CFLAG], [
  AC_MSG_CHECKING([whether $CC takes $1])
  saved_CFLAGS=$CFLAGS
  CFLAGS="$CFLAGS -Werror $1"
  AC_COMPILE_IFELSE([AC_LANG_PROGRAM()],
    [AC_MSG_RESULT([yes]); POSTERN_CFLAGS="$POSTERN_CFLAGS $1"], [AC_MSG_RESULT([no])])
  CFLAGS=$saved_CFLAGS])

POSTERN_CFLAGS="-std=gnu11 -pthread -fPIE -fstack-protector-strong -fno-strict-aliasing"
POSTERN_CFLAGS="$POSTERN_CFLAGS -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wundef"
POSTERN_CFLAGS="$POSTERN_CFLAGS -Wstrict-prototypes -Wmissing-prototypes"
POSTERN_CFLAGS="$POSTERN_CFLAGS -Wno-missing-field-initializers"
POSTERN_LDFLAGS="-pie -Wl,-z,relro,-z,now,-z,noexecstack -Wl,--as-needed"
POSTERN_CFLAG([-fstack-clash-protection])
POSTERN_CFLAG([-fcf-protection=full])
POSTERN_CFLAG([-mbranch-protection=standard])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make warnings errors])])
AS_IF([test "$enable_werror" = yes], [POSTERN_CFLAGS="$POSTERN_CFLAGS -Werror"])

dnl Fortified calls would hide their arguments from a sanitizer.
AC_ARG_WITH([sanitizers],
  [AS_HELP_STRING([--with-sanitizers=LIST], [build with, for example, address,undefined])],
  [POSTERN_CFLAGS="$POSTERN_CFLAGS -fsanitize=$withval -fno-sanitize-recover=all"
   POSTERN_CFLAGS="$POSTERN_CFLAGS -fno-omit-frame-pointer"],
  [dnl glibc warns of level 3 unless the compiler is GCC 12 or Clang.
   AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[
#if !defined __clang__ && __GNUC__ < 12
#error
#endif]])], [fortify=3], [fortify=2])
   POSTERN_CFLAGS="$POSTERN_CFLAGS -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=$fortify"])

AC_SUBST([POSTERN_CFLAGS])
AC_SUBST([POSTERN_LDFLAGS])
AC_CONFIG_HEADERS([build-config.h])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
