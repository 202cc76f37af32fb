#include "compile/report.h"

#include <algorithm>
#include <new>

#include "support/contained.h"

namespace pt2onnx {

void record(const Diagnostics::Entry& entry, const Location& where, Report& report) {
  const Error& error = entry.error;
  Report::Diagnostic& diagnostic = report.diagnostics.emplace_back(
      Report::Diagnostic{entry.is_warning, std::string(error.code().name), error.message(), error.advice(), entry.count,
                         where.file, where.line, where.module_path, where.operator_name});
  if (entry.is_warning) return;
  report.status = std::max(report.status, static_cast<Report::Status>(error.code().fault));
  if (error.code().fault == Fault::kInternal && diagnostic.help.empty()) {
    diagnostic.help = "this is a fault in pt2onnx, not in your model; please report it with this message";
  }
}

void record(const Error& error, Report& report) { record({error}, error.location(), report); }

void warn(const Error& error, Report& report) { record({error, true}, error.location(), report); }

Report reporting(FunctionRef<void(Report&)> work) {
  Report report;
  try {
    contained([&] { work(report); });
  } catch (const Error& error) {
    record(error, report);
  } catch (const std::bad_alloc&) {
    record(Error(kLimitExceeded, "there is not enough memory for this model"), report);
  } catch (const std::exception& error) {
    record(Error(kInternalError, "{}", error.what()), report);
  } catch (...) {
    record(Error(kInternalError, "a callback threw something that is no std::exception"), report);
  }
  return report;
}

}  // namespace pt2onnx
