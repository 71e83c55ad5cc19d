/* A DLL that a variant needs, and that lies only beside it. */
__declspec(dllexport) int neighbour(void) { return 0; }
