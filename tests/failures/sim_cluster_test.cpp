#include "failures/faults.hpp"
