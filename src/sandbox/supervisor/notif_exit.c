/* A seccomp answer can fail a call or let it go on, and nothing else. To make a process exit, the
 * supervisor traces it for a moment and sends it back to the instruction that made the call, with
 * the registers of exit_group. Its memory is left alone, since after vfork that is its parent's. */
#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sandbox/supervisor/notif_target.h"

static bool trace(int request, pid_t thread, uintptr_t address, uintptr_t data) {
    return syscall(SYS_ptrace, request, thread, address, data) == 0;
}

#if defined(__x86_64__) || defined(__aarch64__)
static void point_at_exit(pid_t thread, uint64_t after_call, unsigned status) {
    struct user_regs_struct registers;
    struct iovec set = {&registers, sizeof registers};
    if (!trace(PTRACE_GETREGSET, thread, NT_PRSTATUS, (uintptr_t)&set)) return;
#ifdef __x86_64__
    registers.rip = after_call - 2;
    registers.rax = SYS_exit_group;
    registers.rdi = status;
    registers.orig_rax = UINT64_MAX; /* There is no call to restart. */
#else
    registers.pc = after_call - 4;
    registers.regs[8] = SYS_exit_group;
    registers.regs[0] = status;
#endif
    trace(PTRACE_SETREGSET, thread, NT_PRSTATUS, (uintptr_t)&set);
}
#else
static void point_at_exit(UNUSED pid_t thread, UNUSED uint64_t after_call, UNUSED unsigned status) {
}
#endif

void notif_target_exit(struct notif_target *notif, unsigned status) {
    pid_t thread = (pid_t)notif->call.pid;
    bool is_traced = trace(PTRACE_SEIZE, thread, 0, 0);
    bool is_caller = notif_target_waits(notif);
    if (is_traced) trace(PTRACE_INTERRUPT, thread, 0, 0);
    notif_target_fail(notif, EPERM);
    notif_target_send_answer(notif);
    /* If it is killed meanwhile, its parent learns of that only after this has waited for it. */
    for (int state; is_traced && TEMP_FAILURE_RETRY(waitpid(thread, &state, __WALL)) == thread &&
                    WIFSTOPPED(state);) {
        if (is_caller) point_at_exit(thread, notif->call.data.instruction_pointer, status);
        bool takes_signal = state >> 16 != PTRACE_EVENT_STOP;
        is_traced = !trace(PTRACE_DETACH, thread, 0, takes_signal ? (unsigned)WSTOPSIG(state) : 0);
    }
}
