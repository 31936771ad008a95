// phi.backend and phi.extra_attrs.
#pragma once

#include <pybind11/pybind11.h>

#include "bindings/given_extras.h"

namespace phi::python {

void BindScopes(pybind11::module_& module);

// The call's own extras, completed from the open scopes of this thread and task.
CallOptions ResolveOptions(const Operator& op, GivenExtras given);

// What the open scopes say of how calls run, and not of what they compute: the backend and the
// hints.
CallOptions ResolveHints();

}  // namespace phi::python
