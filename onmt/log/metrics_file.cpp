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

}  // namespace

MetricsFile::MetricsFile(const Path& path, std::int64_t step) : file_(File::append(path)) {
  std::ifstream old(path, std::ios::binary);
  std::uint64_t read_bytes = 0;
  std::uint64_t kept_bytes = 0;
  // A line without its line feed was torn by a crash.
  for (std::string line; step > 0 && std::getline(old, line) && !old.eof();) {
    const Json event = parse_json_or_null(line);
    if (!event.contains("step") || event["step"] > step) break;
    const auto has_number = [&](const char* key) { return event.value(key, Json()).is_number(); };
    const Json kind = event.value("event", Json());
    if (!kept_validation_ && event["step"] == step && kind == "valid" && has_number("xent") &&
        has_number("acc") && has_number("tgt_tokens")) {
      kept_validation_ = {
          .xent = event["xent"], .acc = event["acc"], .tgt_tokens = event["tgt_tokens"]};
      if (has_number("bleu")) kept_validation_->bleu = event["bleu"].get<double>();
      if (has_number("chrf")) kept_validation_->chrf = event["chrf"].get<double>();
    }
    read_bytes += line.size() + 1;
    if (kind != "end") kept_bytes = read_bytes;
  }
  file_.truncate(kept_bytes);
}

void MetricsFile::write(const TrainMetrics& metrics) {
  file_.write(event_line("train", metrics));
}

void MetricsFile::write(const ValidMetrics& metrics) {
  OrderedJson fields = metrics;
  fields["corpus"] = metrics.corpus;
  if (metrics.bleu) fields["bleu"] = *metrics.bleu;
  if (metrics.chrf) fields["chrf"] = *metrics.chrf;
  file_.write(event_line("valid", fields));
}

void MetricsFile::write_end(std::int64_t step, std::string_view reason, double elapsed_s) {
  file_.write(event_line("end", {{"step", step}, {"reason", reason}, {"elapsed_s", elapsed_s}}));
}

}  // namespace onmt
