#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules arithmetic_rules() { return {}; }

}  // namespace brz::tf
