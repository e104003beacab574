#ifdef HUNT_ENTRY
HUNT_LINKAGE int LLVMFuzzerTestOneInput(const unsigned char *hunt_data, size_t hunt_size) {
    /* The copy is of the exact size, so that ASan sees a read past its end. */
    void *hunt_copy = hunt_empty(hunt_size + @TERMINATED@);
    __builtin_memcpy(hunt_copy, hunt_data, hunt_size);
#if defined __cplusplus && defined __cpp_exceptions
    int hunt_faulty = 0;
    try { @CALL@ } @CATCHES@
    /* An exception that nothing catches leaves the stack at which it was thrown. */
    if (hunt_faulty) { @CALL@ }
#else
    { @CALL@ }
#endif
    hunt_release();
    return 0;
}
#endif
#line @LINE@
