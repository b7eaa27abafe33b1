#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules product_rules() { return {}; }

}  // namespace brz::tf
