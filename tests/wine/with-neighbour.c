/* The example's stencil, which cannot load without neighbour.dll. */
#include "../../examples/native/stencil.c"

int neighbour(void);

int needs_neighbour(void) { return neighbour(); }
