#include "harness/json_report.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

namespace bench {
namespace {

using Json = nlohmann::ordered_json;

Json or_null(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

const char* unit_name(Unit unit) {
  if (unit == Unit::kCount) return "count";
  return unit == Unit::kNanoseconds ? "ns" : "bytes";
}

Json row_json(const Result& result) {
  const Row& row = *result.row;
  Json json;
  json["name"] = row.name;
  json["verdict"] = verdict_name(result.verdict);
  json["ratio"] = or_null(result.ratio);
  json["target"]["kind"] = row.target.kind == Target::Kind::kSpeedUp ? "speed-up" : "ceiling";
  json["target"]["bound"] = row.target.bound;
  json["target"]["slack"] = row.target.slack;
  json["baseline"] = result.baseline;
  json["unit"] = unit_name(row.unit);
  json["figures"] = Json::object();
  for (const Figure& figure : result.figures) {
    json["figures"][figure.contender] = or_null(figure.value);
    if (figure.samples != 0) json["samples"][figure.contender] = figure.samples;
    if (!figure.remark.empty()) json["remarks"][figure.contender] = figure.remark;
    if (figure.p99) json["p99"][figure.contender] = *figure.p99;
    if (figure.reserved_per_live) {
      json["reserved_per_live"][figure.contender] = *figure.reserved_per_live;
    }
  }
  if (row.bytes_moved != 0) json["bytes_moved"] = row.bytes_moved;
  if (!result.note.empty()) json["note"] = result.note;
  json["seconds"] = result.seconds;
  return json;
}

}  // namespace

void write_json(const std::string& path, const std::string& command, const Facts& machine,
                const std::vector<Result>& results) {
  Json json;
  json["command"] = command;
  for (const auto& [name, value] : machine) json["machine"][name] = value;
  json["rows"] = Json::array();
  for (const Result& result : results) json["rows"].push_back(row_json(result));

  std::ofstream file(path);
  file << json.dump(1) << std::endl;
  if (!file) throw std::runtime_error("cannot write " + path);
}

}  // namespace bench
