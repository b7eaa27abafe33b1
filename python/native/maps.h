// Maps as dicts.
#pragma once

#include <vector>

#include <nanobind/nanobind.h>

#include "braze/session.h"

namespace brz {

/// A dict, or a list of them if the values are a matrix.
nanobind::object to_dicts(const braze::Map& map);

/// The map's tensors point into arrays, which are added to `kept_alive`.
braze::Map from_dict(const braze::Port& port, nanobind::handle value,
                     std::vector<nanobind::object>& kept_alive);

}  // namespace brz
