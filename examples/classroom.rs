//! Two examples small enough to check by hand: three nearest neighbours, and a decision tree.

use woodhen::{Result, prelude::*};

fn neighbours() -> Result<()> {
    let sizes = [[28.0, 32.0], [33.0, 35.0], [27.0, 33.0], [31.0, 36.0]];
    let genders = ["male", "male", "female", "female"];
    let customers = Dataset::from_rows(sizes)?.with_names(["waist", "hip"])?.with_labels(genders)?;
    let (model, newcomer) = (Knn::new(3).fit(&customers)?, Dataset::from_rows([[28.0, 34.0]])?);

    println!("A new customer has waist 28 and hip 34. The others, nearest first:");
    for (place, neighbour) in model.nearest(&newcomer, 4)?.of(0).enumerate() {
        let ([waist, hip], gender) = (sizes[neighbour.row], genders[neighbour.row]);
        let votes = if place < 3 { ", votes" } else { "" };
        println!("  sqrt(({waist} - 28)^2 + ({hip} - 34)^2) = {:.2}  {gender}{votes}", neighbour.distance);
    }
    println!("So the guess is {}.", &model.predict(&newcomer)?[0]);
    Ok(())
}

/// The tax returns of Tan, Steinbach and Kumar's "Introduction to Data Mining".
fn tree() -> Result<()> {
    let (single, married, divorced) = ("single", "married", "divorced");
    let returns = Dataset::from_columns([
        ("refund", Column::categorical(["yes", "no", "no", "yes", "no", "no", "yes", "no", "no", "no"])),
        (
            "marital status",
            Column::categorical([
                single, married, single, married, divorced, married, divorced, single, married, single,
            ]),
        ),
        ("income", Column::numeric([125.0, 100.0, 70.0, 120.0, 95.0, 60.0, 220.0, 85.0, 75.0, 90.0])),
        ("cheats", Column::categorical(["no", "no", "no", "no", "yes", "no", "no", "yes", "no", "yes"])),
    ])?
    .with_target("cheats")?;
    let model = DecisionTree::new().unpruned().fit(&returns)?;
    println!(
        "\nWho cheats on their taxes?\n{model}\n\nThe fifth return:\n{}",
        model.decision_path(&returns, 4)?
    );
    model.plot().save("woodhen-tree.svg")?;
    println!("\nWrote woodhen-tree.svg");
    Ok(())
}

fn main() -> Result<()> {
    neighbours()?;
    tree()
}
