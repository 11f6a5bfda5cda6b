# Writes mgcv.csv: simulated sites, and mgcv's predictions for them. The last five are not fitted,
# and lie beyond the training range. Run it in this folder.
library(mgcv)
set.seed(1)
n <- 300
s <- data.frame(a = round(rnorm(n), 2), b = round(rgamma(n, 3), 1), w = sample(3, n, TRUE),
                soil = factor(sample(letters[1:6], n, TRUE)))
eta <- with(s, sin(2 * a) - (b - 3)^2 / 8 + a * (b - 3) / 3 + as.integer(soil) %% 3 / 2)
s <- transform(s, seen = rbinom(n, 1, plogis(eta)), count = rpois(n, exp(eta)),
               amount = round(eta + rnorm(n), 2))
all <- rbind(s, transform(s[1:5, ], a = c(-4, -3, 0, 3, 4), b = c(2, 0, 13, 5, 3)))

fit <- function(response, family, extra = "", rows = s) {
  terms <- paste(response, '~ s(a, bs = "cr", k = 10) + s(b, bs = "cr", k = 5)', extra)
  model <- gam(as.formula(terms), family, rows, method = "REML")
  signif(as.numeric(predict(model, all, type = "response")), 5)
}
repeated <- s[rep(seq_len(n), s$w), ]
fits <- data.frame(
  binomial = fit("seen", binomial), poisson = fit("count", poisson),
  gaussian = fit("amount", gaussian), binomial_weights = fit("seen", binomial, rows = repeated),
  gaussian_weights = fit("amount", gaussian, rows = repeated),
  binomial_category = fit("seen", binomial, '+ s(soil, bs = "re")'),
  binomial_interaction = fit("seen", binomial, '+ ti(a, b, bs = "cr", k = 5, np = FALSE)')
)
write.csv(cbind(all, fits), "mgcv.csv", row.names = FALSE, quote = FALSE)
