#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules indexing_rules() { return {}; }

}  // namespace brz::tf
