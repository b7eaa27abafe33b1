#include "importers/tensorflow/rules.h"

namespace brz::tf {

Rules image_rules() { return {}; }

}  // namespace brz::tf
