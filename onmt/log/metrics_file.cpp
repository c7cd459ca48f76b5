#include "onmt/log/metrics_file.h"

#include <fstream>
#include <string>

#include "data/base/json.h"

namespace onmt {

using OrderedJson = nlohmann::ordered_json;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(TrainMetrics, step, xent, ppl, acc, lr, grad_norm,
                                                  loss_scale, src_tokens, tgt_tokens,
                                                  tgt_tokens_per_s, pieces, retries, skipped_steps,
                                                  skipped_pairs, peak_memory_bytes, data_wait_s,
                                                  elapsed_s)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_ONLY_SERIALIZE(ValidMetrics, step, xent, ppl, acc, tgt_tokens,
                                                  pieces, skipped_pairs)

namespace {

std::string event_line(std::string_view event, const OrderedJson& fields) {
  OrderedJson line{{"event", event}};
  line.update(fields);
  return line.dump() + '\n';
}

// Returns nothing unless the event is a whole validation.
std::optional<ValidationScore> validation_in(const Json& event) {
  const auto has_number = [&](const char* key) {
    return event.contains(key) && event[key].is_number();
  };
  if (!has_number("step") || event.value("event", Json()) != "valid" || !has_number("xent") ||
      !has_number("acc") || !has_number("tgt_tokens"))
    return std::nullopt;
  ValidationScore score{
      .xent = event["xent"], .acc = event["acc"], .tgt_tokens = event["tgt_tokens"]};
  if (has_number("bleu")) score.bleu = event["bleu"].get<double>();
  if (has_number("chrf")) score.chrf = event["chrf"].get<double>();
  return score;
}

}  // namespace

std::map<std::int64_t, ValidationScore> read_validations(const Path& metrics_file) {
  std::map<std::int64_t, ValidationScore> scores;
  std::ifstream file(metrics_file, std::ios::binary);
  for (std::string line; std::getline(file, line);) {
    const Json event = parse_json_or_null(line);
    if (const auto score = validation_in(event))
      scores.emplace(event["step"].get<std::int64_t>(), *score);
  }
  return scores;
}

MetricsFile::MetricsFile(const Path& path, std::int64_t step) : file_(File::append(path)) {
  std::ifstream old(path, std::ios::binary);
  std::uint64_t read_bytes = 0;
  std::uint64_t kept_bytes = 0;
  // A line without its line feed was torn by a crash.
  for (std::string line; step > 0 && std::getline(old, line) && !old.eof();) {
    const Json event = parse_json_or_null(line);
    if (!event.contains("step") || event["step"] > step) break;
    if (!kept_validation_ && event["step"] == step) kept_validation_ = validation_in(event);
    read_bytes += line.size() + 1;
    if (event.value("event", Json()) != "end") kept_bytes = read_bytes;
  }
  file_.truncate(kept_bytes);
}

void MetricsFile::write(const TrainMetrics& metrics) {
  OrderedJson fields = metrics;
  if (metrics.align_xent) fields["align_xent"] = *metrics.align_xent;
  file_.write(event_line("train", fields));
}

void MetricsFile::write(const ValidMetrics& metrics) {
  OrderedJson fields = metrics;
  fields["corpus"] = metrics.corpus;
  if (metrics.bleu) fields["bleu"] = *metrics.bleu;
  if (metrics.chrf) fields["chrf"] = *metrics.chrf;
  if (metrics.align_xent) fields["align_xent"] = *metrics.align_xent;
  file_.write(event_line("valid", fields));
}

void MetricsFile::write_end(std::int64_t step, std::string_view reason, double elapsed_s) {
  file_.write(event_line("end", {{"step", step}, {"reason", reason}, {"elapsed_s", elapsed_s}}));
}

}  // namespace onmt
