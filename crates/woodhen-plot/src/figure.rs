//! A chart with its title and caption, and the trait of results that have one.

use std::{fmt, path::Path, sync::Arc};

use maud::{Markup, PreEscaped, html};
use woodhen_core::{Model, PipelineModel, Result, write_atomically};

use crate::draw::{
    Chart,
    canvas::{Canvas, Font, UNITS_PER_PIXEL},
    text::printable,
};

/// The margin around a figure that stands alone.
const MARGIN: f64 = 16.0;

/// A result that can draw itself.
///
/// | Result | Figure |
/// |---|---|
/// | A classifier's `Report`, `ConfusionMatrix` | The confusion matrix |
/// | A regressor's `Report` | Predicted against true values |
/// | `RocCurve`, `PrecisionRecallCurve`, `CalibrationCurve` | That curve |
/// | `Curve` | A learning or validation curve |
/// | `SelectionModel` | The score by the number of features |
/// | `Importances`, `Ranking`, `FeatureFilterModel`, a forest or boosted model | The columns that matter most |
/// | `GridSearchModel` | The best candidates |
/// | `ExperimentResults` | Each learner's score and interval |
/// | A decision tree's model, `TreeView` | The tree |
/// | `HierarchicalModel`, `Dendrogram` | The dendrogram, and a model's cut |
/// | `ChooseClustersModel` | The score by the number of clusters |
/// | `ClassesToClusters` | The classes in each cluster |
/// | `PcaModel` | The variance that the components hold |
/// | `PipelineModel` | Its last step's figure |
pub trait Plot {
    /// The figure that is most often wanted of it.
    fn plot(&self) -> Figure;
}

impl<Last: Model + Plot> Plot for PipelineModel<Last> {
    fn plot(&self) -> Figure {
        self.last().plot()
    }
}

/// A plot with a title and a caption, which is laid out when it is written. Cheap to clone.
///
/// ```
/// let figure = woodhen_plot::classes(&woodhen_io::datasets::iris())?.title("Three irises").width(640);
/// assert!(figure.to_svg().starts_with("<svg"));
/// # Ok::<(), woodhen_core::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Figure {
    pub(crate) title: String,
    pub(crate) caption: String,
    pub(crate) width: f64,
    chart: Arc<dyn Chart>,
}

impl Figure {
    pub(crate) fn new(title: impl Into<String>, chart: impl Chart + 'static) -> Self {
        Self {
            title: title.into(),
            caption: String::new(),
            width: chart.width().ceil(),
            chart: Arc::new(chart),
        }
    }

    /// Adds a sentence to the caption.
    pub(crate) fn remark(mut self, sentence: impl Into<Option<String>>) -> Self {
        if let Some(sentence) = sentence.into() {
            self.caption = format!("{} {sentence}", self.caption).trim().to_owned();
        }
        self
    }

    /// Replaces the title. An empty one takes no room.
    pub fn title(self, title: impl Into<String>) -> Self {
        Self { title: title.into(), ..self }
    }

    /// Replaces the caption under the title, which says how to read the plot and what it leaves out.
    pub fn caption(self, caption: impl Into<String>) -> Self {
        Self { caption: caption.into(), ..self }
    }

    /// Lays it out for a width in pixels, which is brought within 320 to 4,000. Text keeps its size, the
    /// height follows, and a file has a margin of 16 on each side.
    pub fn width(self, pixels: u32) -> Self {
        Self { width: f64::from(pixels.clamp(320, 4000)), ..self }
    }

    /// An SVG document, which can also be pasted into HTML. It holds no script, link or font.
    pub fn to_svg(&self) -> String {
        self.svg(self.width, MARGIN, |canvas| {
            let mut top = 0.0;
            let parts = [
                (&self.title, Font::LABEL.size(15.0).bold(true), 20.0),
                (&self.caption, Font::SMALL.size(12.0), 16.0),
            ];
            for (text, font, height) in parts {
                for line in font.wrap(&printable(text), canvas.width) {
                    canvas.text(&line, (0.0, top + 7.0), font, canvas.width);
                    top += height;
                }
            }
            self.chart.draw(canvas, if top > 0.0 { top + 6.0 } else { 0.0 })
        })
        .into_string()
    }

    /// Writes an SVG file. On any failure, a file that was already there is left whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        save_text(path.as_ref(), &["svg"], &self.to_svg())
    }

    /// Shows it in an evcxr notebook, which calls this on a cell's last value and reads standard output.
    pub fn evcxr_display(&self) {
        show_in_notebook("image/svg+xml", &self.to_svg());
    }

    /// The chart alone, for a page that sets the title and caption itself.
    pub(crate) fn bare(&self, width: f64) -> Markup {
        self.svg(width, 1.0, |canvas| self.chart.draw(canvas, 0.0))
    }

    fn svg(&self, width: f64, margin: f64, draw: impl FnOnce(&Canvas<'_>) -> f64) -> Markup {
        let (elements, height) = Canvas::record(width, draw);
        let (width, height) = (width + 2.0 * margin, height.ceil() + 2.0 * margin);
        let [corner, across, down] = [-margin, width, height].map(|pixels| pixels * UNITS_PER_PIXEL);
        html! {
            svg xmlns="http://www.w3.org/2000/svg" width=(width) height=(height)
                viewBox={ (corner) " " (corner) " " (across) " " (down) }
                role="img" aria-label=(printable(&self.title))
                fill-rule="evenodd" stroke-linejoin="round" {
                rect x=(corner) y=(corner) width=(across) height=(down) fill="#FFFFFF" {}
                (PreEscaped(elements))
            }
        }
    }
}

impl fmt::Debug for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Figure")
            .field("title", &self.title)
            .field("width", &self.width)
            .finish_non_exhaustive()
    }
}

/// Refuses a name such as `plot.png`, which no viewer would open as the format that it holds.
pub(crate) fn save_text(path: &Path, extensions: &[&str], text: &str) -> Result<()> {
    if path.extension().is_some_and(|found| !extensions.iter().any(|known| found.eq_ignore_ascii_case(known)))
    {
        let message = format!(
            "this can only be saved as {}; end the name with `.{}`",
            extensions[0].to_uppercase(),
            extensions[0]
        );
        return Err(woodhen_core::Error::setting(message).in_file(path));
    }
    write_atomically(path, |file| Ok(file.write_all(text.as_bytes())?))
}

/// The content goes on one line, so that no label can be taken for the line that ends it.
pub(crate) fn show_in_notebook(media_type: &str, content: &str) {
    println!("EVCXR_BEGIN_CONTENT {media_type}\n{}\nEVCXR_END_CONTENT", content.replace('\n', " "));
}
