// How the columns of TensorFlow's lists are joined and converted in branches and loops.
#pragma once

#include "importers/common/flow/forms.h"

namespace brz::tf {

extern const ListRules kListRules;

}  // namespace brz::tf
