#include "braze/report.h"

#include <nlohmann/json.hpp>

namespace braze {

std::string to_json(const Report& report) {
  using Json = nlohmann::ordered_json;
  Json clusters = Json::array();
  for (const Cluster& cluster : report.clusters) {
    clusters.push_back({{"device", cluster.device},
                        {"ran", cluster.compiled ? "compiled" : "interpreted"},
                        {"reason", cluster.reason ? Json(*cluster.reason) : Json()},
                        {"nodes", cluster.nodes},
                        {"ops", cluster.ops}});
  }
  const Json json = {{"compilations", report.compilations},
                     {"cache_hits", report.cache_hits},
                     {"clusters", clusters}};
  // A model's names need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace braze
