#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules transcendental_rules() { return {}; }

}  // namespace brz::tf
